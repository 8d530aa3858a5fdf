"""What AWX 24.6.1 accepts, and which variables it hands to a job. Each check raises Invalid."""

import json
import re
import zoneinfo
from pathlib import PurePosixPath

MAX_FORKS = 200
TEXT = ("text", "textarea", "password")
DEFAULT_TYPES = {
    **dict.fromkeys((*TEXT, "multiplechoice", "multiselect"), (str,)),
    "integer": (int,),
    "float": (int, float),
}
PROMPTS = {
    **{
        field: f"ask_{field}_on_launch"
        for field in "job_type limit diff_mode inventory forks timeout job_slice_count verbosity scm_branch skip_tags".split()
    },
    "job_tags": "ask_tags_on_launch",
}


class Invalid(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Invalid(complaint)


def playbooks_in(checkout):
    starts_a_play = re.compile(r"^[ \t-]*(hosts|(ansible\.builtin\.)?(include|import_playbook)):", re.MULTILINE)
    return [
        path
        for path, text in checkout.items()
        if path.endswith((".yml", ".yaml"))
        and not any(
            part in ("roles", "tasks", "group_vars", "host_vars") or part[0] == "."
            for part in PurePosixPath(path).parts
        )
        and starts_a_play.search(text)
    ]


def check_template(template, project):
    require(
        project["allow_override"] or template["playbook"] in project["playbooks"], "Playbook not found for project."
    )
    require(template["forks"] <= MAX_FORKS, f"more than {MAX_FORKS} forks")
    require(template["job_type"] in ("run", "check"), "no such job type")
    require(template["job_slice_count"] >= 0, "a negative slice count")
    require(template.get("inventory") or template.get("ask_inventory_on_launch"), "no inventory, and no prompt for one")


def choices_of(question):
    choices = question.get("choices") or []
    return choices.splitlines() if isinstance(choices, str) else choices


def check_survey(survey):
    for key, kind in (("name", str), ("description", str), ("spec", list)):
        require(isinstance(survey.get(key), kind), f"the survey needs {key}")
    require(survey["spec"], "the survey has no question")
    for question in survey["spec"]:
        for key, kind in (("question_name", str), ("variable", str), ("type", str), ("required", bool)):
            require(isinstance(question.get(key), kind), f"a question needs {key} as {kind.__name__}")
        kind, default = question["type"], question.get("default", "")
        require(kind in DEFAULT_TYPES, f"no question has the type {kind}")
        require(default == "" or type(default) in DEFAULT_TYPES[kind], f"the default is no {kind}")
        require(all(type(question.get(key, 0)) is int for key in ("min", "max")), "min and max are integers")
        if kind.startswith("multi"):
            require(choices_of(question), "a choice needs choices")
            require(set(default.splitlines()) <= set(choices_of(question)), "the default is not among the choices")
            require(kind == "multiselect" or len(default.splitlines()) < 2, "a single choice has one default")
    variables = [question["variable"] for question in survey["spec"]]
    require(len(set(variables)) == len(variables), "a variable is asked twice")


def is_answer(question, value):
    kind = question["type"]
    if kind == "multiselect":
        return isinstance(value, list) and all(item in choices_of(question) for item in value)
    if kind == "multiplechoice":
        return value in choices_of(question)
    if type(value) not in DEFAULT_TYPES[kind]:
        return False
    size = len(value) if kind in TEXT else value
    return question.get("min", size) <= size <= question.get("max", size)


def questions_of(template):
    asked = template["survey_spec"].get("spec", []) if template.get("survey_enabled") else []
    return {question["variable"]: question for question in asked}


def check_answers(template, answers):
    questions = questions_of(template)
    for name, question in questions.items():
        require(name in answers or not question["required"], f"{name} needs an answer")
        require(name not in answers or is_answer(question, answers[name]), f"not an answer to {name}")
    extra = answers.keys() - questions.keys()
    require(template.get("ask_variables_on_launch") or not extra, f"not allowed on launch: {sorted(extra)}")


def check_prompts(launch, template):
    """`launch` is a schedule or a workflow's node."""
    check_answers(template, launch.get("extra_data", {}))
    for field, flag in PROMPTS.items():
        require(launch.get(field) in (None, template.get(field)) or template.get(flag), f"{field} needs {flag}")


def job_variables(template, answers):
    """The template's own, then each survey default that is a valid answer, then the launch's."""
    check_answers(template, answers)
    defaults = {name: q["default"] for name, q in questions_of(template).items() if is_answer(q, q.get("default"))}
    return {**json.loads(template.get("extra_vars") or "{}"), **defaults, **answers}


def check_rrule(text):
    parts = text.split(" ")
    starts = [part for part in parts if part.startswith("DTSTART")]
    require(len(starts) == 1, "exactly one DTSTART is needed")
    start = re.fullmatch(r"DTSTART(?::\d{8}T\d{6}Z|;TZID=([^:]+):\d{8}T\d{6})", starts[0])
    require(start, "DTSTART needs Z or a TZID")
    require(not start[1] or start[1] in zoneinfo.available_timezones(), "no such time zone")
    require(not any(part.startswith(("EXDATE", "RDATE")) for part in parts), "EXDATE and RDATE are not supported")
    require(any(part.startswith("RRULE:") for part in parts), "an RRULE is needed")
    for part in parts:
        if part.startswith(("RRULE:", "EXRULE:")):
            rule = dict(pair.split("=") for pair in part.split(":")[1].split(";"))
            require("INTERVAL" in rule, "every rule needs INTERVAL")
            require(rule.get("FREQ") in "MINUTELY HOURLY DAILY WEEKLY MONTHLY YEARLY".split(), "unsupported FREQ")
            require(not re.search(r"\d", rule.get("BYDAY", "")), "a numbered BYDAY is not supported")
            require(not {"COUNT", "UNTIL"} <= rule.keys(), "COUNT and UNTIL exclude each other")
            require(int(rule.get("COUNT", 0)) <= 999, "COUNT is over 999")
