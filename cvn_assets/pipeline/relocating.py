"""Following a stored recipe's files when its project has moved."""

from pathlib import Path

from cvn_assets.settings.file import with_feature_paths
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import Recipe
from cvn_assets.store.home import Home


def at_present_paths(recipe: Recipe, home: Home, settings: Settings) -> Recipe:
    """A stored recipe, with its features' files where they are now that the project has been moved or copied.

    The settings follow the project. A file has moved if it lies outside the project, and they name one that
    has the same place inside.
    """
    named: list[str] = []

    def noted(path: str) -> str:
        named.append(path)
        return path

    def followed(path: str) -> str:
        for present in named if path not in named else ():
            shared = (folder for folder in Path(present).parents if home.root.is_relative_to(folder))
            if (project := next(shared, None)) and not Path(path).is_relative_to(project):
                place = Path(present).relative_to(project).parts
                if Path(path).parts[-len(place) :] == place:
                    return present
        return path

    with_feature_paths(settings.model_dump(), noted)
    moved = with_feature_paths({"features": recipe.features.model_dump(), "variants": {}}, followed)
    return recipe.changed(features=moved["features"])
