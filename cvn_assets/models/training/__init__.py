"""Training a recipe on a fold. Start at `recipe.train_recipe`.

What is special to one boosting library belongs in `learners`. Checking the fold first and storing the result
belong in `pipeline`.
"""
