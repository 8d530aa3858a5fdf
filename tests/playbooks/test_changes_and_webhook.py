from tests.support import ENV, node_in, playbook


def test_the_webhook_hears_of_changes_alone_and_its_url_stays_secret(fleet, hook):
    inventory = fleet(2, "gpu01:persistence_off")
    environment = {**ENV, "no_proxy": "127.0.0.1"}
    (inventory.parent / "group_vars").mkdir()
    (inventory.parent / "group_vars/all.yml").write_text(f"gpufleet_webhook_url: {hook.url}\n")

    def triage(*options, name="triage.yml", **variables):
        done = playbook(name, inventory, "-vvv", *options, env=environment, **variables)
        written = [path.read_text() for path in done.folder.iterdir() if path.is_file()]
        assert (done.returncode, any("s3cret" in text for text in (done.text, *written))) == (0, False), done.text
        return done.report

    hook.status = 500
    assert "status 500" in triage()["notes"][0]
    hook.status = 200
    assert triage()["changes"]["new"] == []
    assert "New on gpu01: Persistence" in hook.messages.pop()["text"]

    node_in(inventory, "gpu01").change(lambda state: [vars(gpu).update(persistence=True) for gpu in state.gpus])
    changes = triage("-l", "gpu02")["changes"]
    assert (changes["resolved"], changes["not_checked"][0]["node"], hook.messages) == ([], "gpu01", [])

    triage("--check", name="enforce.yml", gpufleet_power_limit_w=500, gpufleet_webhook_format="json")
    (message,) = hook.messages
    assert [item["id"] for item in message["resolved"]] == ["config.persistence_off"]
    assert [(item["node"], item["id"]) for item in message["new"] if "power_limit_w" in item["headline"]] == [
        ("gpu01", "config.drift"),
        ("gpu02", "config.drift"),
    ]
