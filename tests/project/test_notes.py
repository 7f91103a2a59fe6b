from upturn.project.layout import PARAMS
from upturn.project.notes import add_note, seconds_of
from upturn.project.params import changed_text, parse_settings
from upturn.project.plan import make_plans, write_plans


def test_runs_that_differ_only_in_a_later_phase_have_their_own_times(project):
    for step, factor in enumerate((0.5, 0.9)):
        phases = [{"steps": 2}, {"rate_factor": factor}]
        settings = parse_settings(changed_text(PARAMS.read_text(), {"rl.phases": phases}))
        write_plans(make_plans(settings), settings)
        add_note("update", 1, {"step": step, "seconds": {"training": 1.0}})
        assert seconds_of("update", 1) == {(step, "training"): 1.0}
