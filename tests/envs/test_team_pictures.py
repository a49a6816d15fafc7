"""Pictures and the terminal show who is in a team."""

import io

import pytest
from helpers import played

from parlour_envs import registry
from parlour_whist import WHIST


@pytest.mark.slow
def test_a_seat_is_shown_its_partner_and_a_spectator_is_shown_both_sides():
    env = played(WHIST, 3, render_mode="ansi")
    own_view = env.render("player_1")
    assert "player_3 (partner)" in own_view and own_view.count("(partner)") == 1
    for picture in (env.render(), env._repr_svg_()):
        assert "player_0 (with 2)" in picture and "player_3 (with 1)" in picture


@pytest.mark.slow
def test_whist_is_played_in_the_terminal_with_a_chosen_partner(parlour, monkeypatch):
    monkeypatch.setattr(registry, "_BY_ID", dict(registry._BY_ID))
    every_card = "\n".join(WHIST.pack.names) + "\n"
    monkeypatch.setattr("sys.stdin", io.StringIO("hint\n" + every_card * 13))
    flags = ["--opponents", "heuristic", "--partner", "random", "--seed", 1]
    code, out, _ = parlour("play", "--game", "parlour_whist:WHIST", *flags)
    assert code == 0 and "player_2 (partner)" in out and "search(heuristic) would: play" in out
    winners = "player_0 and player_2" if "Your payoff: +" in out else "player_1 and player_3"
    assert f"Game over: {winners} win." in out
