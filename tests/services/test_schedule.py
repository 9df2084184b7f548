import os

import pandas as pd

from cvn_assets import read_candles
from cvn_assets.live.refit import refit
from cvn_assets.market.fetch import Exchange
from cvn_assets.settings.market import Synthetic
from cvn_assets.settings.training import BUILT_IN_VARIANTS
from cvn_assets.store.model_versions import ModelLog
from cvn_assets.store.opening import open_home
from tests.live.dying_market import dying_candles
from tests.market.test_fetch import server  # noqa: F401
from tests.services.ui import Ui
from tests.small_study import SmallStudy, free_port, is_listening, wait_for

ALIVE, DEAD = 4000, 2000
# Takes the place of ccxt in the UI's processes, and hands them the real one, pointed at the stand-in.
CCXT_ON_LOOPBACK = """
import os, re, sys
sys.path.remove(os.path.dirname(__file__))
del sys.modules["ccxt"]
import ccxt

class binance(ccxt.binance):
    def __init__(self, config):
        super().__init__(config)
        api = self.urls["api"]
        for name, url in api.items():
            api[name] = re.sub("https://[^/]+", "http://127.0.0.1:{port}", url)

ccxt.binance = binance
"""


def download(exchange, bars, folder):
    exchange.bars, source = bars, Exchange("binance", "15m")
    return source.download(source.market("BTC/USDT"), bars.index[0], folder, lambda _: None).path


def prepare(folder, exchange):
    """A study and a model from before the signal died, and candles that lack only the last finished bar."""
    bars = dying_candles(Synthetic(cryptos=1, bars=ALIVE + DEAD, signal=6), "SYNTH_ALDER", ALIVE)
    bars.index += pd.Timestamp.now("UTC").floor("1min") - bars.index[-1]
    study = SmallStudy(folder)
    (folder / "cvn.toml").write_text(
        f'data.candles = "candles"\ntrees.n_estimators = 30\nwalk_forward.folds = 1\n'
        f"walk_forward.end = {bars.index[ALIVE]:%F}\n"
        + "".join(f"variants.{name}.enabled = false\n" for name in list(BUILT_IN_VARIANTS)[2:])
    )
    download(exchange, bars[:ALIVE], folder / "candles")
    study.run()
    refit(open_home(study.home))
    path = download(exchange, bars[:-1], folder / "candles")
    exchange.bars = bars
    (folder / "shim").mkdir()
    (folder / "shim" / "ccxt.py").write_text(CCXT_ON_LOOPBACK.format(port=exchange.server_port))
    study.env = {
        "PYTHONPATH": os.pathsep.join([str(folder / "shim"), *filter(None, [os.getenv("PYTHONPATH")])])
    }
    # Should the shim ever be passed over, no request leaves this machine.
    study.env |= {name: f"http://127.0.0.1:{free_port()}" for name in ("https_proxy", "HTTPS_PROXY")}
    return study, path


def test_the_schedule_fetches_and_refits_and_a_dead_signal_alerts_once(tmp_path, server, webhook, serve):  # noqa: F811
    study, path = prepare(tmp_path, server)
    with (tmp_path / "cvn.toml").open("a") as settings:
        settings.write('[schedule]\ncron = "* * * * *"\nexchange = "binance"\n')
    study.env["CVN_ALERT_URLS"], port = webhook.url, free_port()
    serve(study, "ui", "--port", port)
    wait_for(lambda: is_listening(port))
    ui = Ui(f"http://127.0.0.1:{port}")

    def ended_rounds():
        ended = [run for run in ui.runs() if run["status"] in ("SUCCESS", "FAILURE")]
        return [run for run in ended if run["jobName"] == "full_round"]

    *_, first_round = wait_for(ended_rounds, seconds=400)

    assert first_round["tags"]["dagster/schedule_name"] == "model_schedule"
    assert read_candles(path).index[-1] == server.bars.index[-2]
    assert ModelLog(open_home(study.home), "BTC_USDT").current().candles_until == server.bars.index[-1]
    assert "version 2 is failing" in ui.asset("health", "BTC_USDT")["metadata"]["cause"]
    assert "health is failing" in ui.asset("signals", "BTC_USDT")["metadata"]["reason"]

    wait_for(lambda: webhook.messages)
    # It checks health once more, and like every `cvn run` the second command sends what is due.
    assert ui.finish(ui.launch("refit_crypto", "BTC_USDT", ["health"])) == "FAILURE"
    study.run()
    (message,) = webhook.messages
    assert message.count("FAILED") == message.count("BTC_USDT, health / model_is_healthy") == 1
