from gpufleet._interrupt import Unfinished


def test_after_ctrl_c_only_the_nodes_that_were_drained_are_called_so():
    unfinished = Unfinished()
    outcomes = {"gpu01": "drained", "gpu02": "ours", "gpu03": "busy", "gpu04": "idle"}
    unfinished.on_result("gpu01", {"by_node": {name: {"outcome": outcome} for name, outcome in outcomes.items()}})
    assert unfinished.lines() == ["Still drained: gpu01, gpu02"]
