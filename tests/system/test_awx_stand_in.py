"""The stand-in proves something only if it refuses what AWX refuses."""

import pytest

from tests.system.awx_api import NODES, Awx
from tests.system.awx_rules import job_variables

PLAY = "- name: Play\n  hosts: all\n"
CHECKOUT = {
    **dict.fromkeys(("site.yml", "roles/a/play.yml", ".hidden/play.yml", "play.txt"), PLAY),
    "vars.yml": "a: 1\n",
}
QUESTION = {
    "question_name": "Reboot",
    "variable": "reboot",
    "required": False,
    "type": "multiplechoice",
    "choices": ["false", "true"],
    "default": "false",
}
START, RULE = "DTSTART:20260105T020000Z", "RRULE:FREQ=DAILY;INTERVAL=1"


def survey(*questions):
    return {"name": "", "description": "", "spec": list(questions)}


class WithTemplate(Awx):
    def __init__(self):
        super().__init__({"url": CHECKOUT})
        self.project = self.post("projects", name="project", scm_url="url")
        self.template = self.post_template(name="template", survey_enabled=True)
        self.post_survey(**survey(QUESTION))
        self.workflow = self.post("workflow_job_templates", name="workflow")

    def post(self, path, **body):
        """Return the new id, or raise with the complaint."""
        status, answer = self.request("POST", f"/api/v2/{path}/", body)
        if status >= 400:
            raise ValueError(answer)
        return (answer or {}).get("id")

    def post_template(self, **fields):
        valid = {"name": "other", "project": self.project, "playbook": "site.yml", "inventory": self.inventory}
        return self.post("job_templates", **{**valid, **fields})

    def post_survey(self, **fields):
        return self.post(f"job_templates/{self.template}/survey_spec", **fields)

    def post_schedule(self, rrule=f"{START} {RULE}", **fields):
        return self.post("schedules", name="schedule", unified_job_template=self.template, rrule=rrule, **fields)

    def post_node(self, identifier="node", **fields):
        return self.post(
            NODES,
            identifier=identifier,
            workflow_job_template=self.workflow,
            unified_job_template=self.template,
            **fields,
        )


@pytest.fixture
def awx():
    return WithTemplate()


@pytest.mark.parametrize("path", ["ns.collection.site", "absent.yml", *list(CHECKOUT)[1:]])
def test_a_playbook_is_a_path_that_the_sync_found(awx, path):
    with pytest.raises(ValueError, match="Playbook not found for project"):
        awx.post_template(playbook=path)


def test_a_template_needs_a_synced_project_a_name_of_its_own_and_few_enough_forks(awx):
    unsynced = awx.post("projects", name="unsynced", scm_url="wrong")
    for fields, complaint in (
        ({"project": unsynced}, "not found"),
        ({"name": "template"}, "exists"),
        ({"forks": 201}, "forks"),
    ):
        with pytest.raises(ValueError, match=complaint):
            awx.post_template(**fields)
    assert awx.post_template(forks=200)


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"name": "", "spec": [QUESTION]}, "needs description"),
        (survey(), "no question"),
        (survey(QUESTION, QUESTION), "asked twice"),
        (survey({**QUESTION, "required": "false"}), "required as bool"),
        (survey({**QUESTION, "type": "boolean"}), "no question has the type"),
        (survey({**QUESTION, "default": False}), "default is no"),
        (survey({**QUESTION, "type": "multiselect", "default": ["true"]}), "default is no"),
        (survey({**QUESTION, "type": "integer", "default": "5"}), "default is no"),
        (survey({**QUESTION, "default": "maybe"}), "not among the choices"),
        (survey({**QUESTION, "choices": []}), "needs choices"),
        (survey({**QUESTION, "type": "float", "default": 1.5, "min": 0.5}), "are integers"),
    ],
)
def test_surveys(awx, spec, complaint):
    with pytest.raises(ValueError, match=complaint):
        awx.post_survey(**spec)


@pytest.mark.parametrize(
    ("rrule", "complaint"),
    [
        (RULE, "one DTSTART"),
        (f"{START} {START} {RULE}", "one DTSTART"),
        (f"DTSTART:20260105T020000 {RULE}", "Z or a TZID"),
        (f"DTSTART;TZID=Mars/Gale:20260105T020000 {RULE}", "time zone"),
        (START, "an RRULE"),
        (f"{START} {RULE} RRULE:FREQ=WEEKLY", "INTERVAL"),
        (f"{START} RRULE:FREQ=SECONDLY;INTERVAL=5", "FREQ"),
        (f"{START} {RULE} EXDATE:20260106T020000Z", "EXDATE"),
        (f"{START} {RULE} RDATE:20260106T020000Z", "RDATE"),
        (f"{START} {RULE};BYDAY=1MO", "BYDAY"),
        (f"{START} {RULE};COUNT=2;UNTIL=20270101T000000Z", "UNTIL"),
        (f"{START} {RULE};COUNT=1000", "999"),
    ],
)
def test_recurrence_rules(awx, rrule, complaint):
    with pytest.raises(ValueError, match=complaint):
        awx.post_schedule(rrule)


@pytest.mark.parametrize("post", [WithTemplate.post_schedule, WithTemplate.post_node])
def test_schedules_and_nodes_give_only_what_the_template_asks_for(awx, post):
    for fields, complaint in (
        ({"extra_data": {"other": 1}}, "not allowed on launch"),
        ({"extra_data": {"reboot": True}}, "not an answer"),
        ({"job_type": "check"}, "ask_job_type_on_launch"),
        ({"limit": "gpu01"}, "ask_limit_on_launch"),
    ):
        with pytest.raises(ValueError, match=complaint):
            post(awx, **fields)
    assert post(awx, extra_data={"reboot": "true"})


def test_a_workflow_has_no_cycle_and_no_double_edge(awx):
    first, second = awx.post_node("first"), awx.post_node("second")
    awx.post(f"{NODES}/{first}/success_nodes", id=second)
    for source, target, complaint in ((first, second, "two edges"), (second, first, "cycle")):
        with pytest.raises(ValueError, match=complaint):
            awx.post(f"{NODES}/{source}/always_nodes", id=target)


def test_an_empty_default_reaches_the_job_where_it_is_a_valid_answer():
    text = {"type": "text", "required": False, "default": ""}
    spec = survey({**text, "variable": "a"}, {**text, "variable": "b", "min": 1}, QUESTION)
    assert job_variables({"survey_enabled": True, "survey_spec": spec}, {}) == {"a": "", "reboot": "false"}
