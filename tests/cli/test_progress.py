from crystalkin.cli import console
from crystalkin.ingest.progress import Done


def lines(calls, monkeypatch, capsys):
    progress = console._Progress()
    for now, done in calls:
        monkeypatch.setattr(console.time, "monotonic", lambda now=now: now)
        progress("labelling", done)
    return capsys.readouterr().err.splitlines()


def test_the_time_left_ignores_the_burst_of_a_resumed_ingest(monkeypatch, capsys):
    calls = [(1, Done(1, 60_000)), *((1 + s, Done(20_000 + 10 * s, 60_000)) for s in range(10, 101, 10))]
    last = lines(calls, monkeypatch, capsys)[-1]
    assert last == "Labelling: 21,000 of 60,000 done in 2 min, about 65 min left"


def test_a_total_that_is_unknown_or_was_too_low_is_not_shown(monkeypatch, capsys):
    shown = lines([(1, 1), (21, 500), (41, Done(900, 800))], monkeypatch, capsys)
    assert shown == ["Labelling: 500 done in 20 s", "Labelling: 900 done in 40 s"]


def test_a_stage_that_goes_on_after_another_keeps_its_clock(monkeypatch, capsys):
    progress = console._Progress()
    for now, stage, done in [
        (1, "linking", Done(0, 900)),
        (21, "mapping O-Si", 0),
        (61, "linking", Done(600, 900)),
    ]:
        monkeypatch.setattr(console.time, "monotonic", lambda now=now: now)
        progress(stage, done)
    assert capsys.readouterr().err.splitlines() == [
        "Mapping O-Si: 0 done in 0 s",
        "Linking: 600 of 900 done in 60 s, about 30 s left",
    ]
