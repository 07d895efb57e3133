"""The words of every alarm: what happened, what to do, and when the alarm clears.

They are written for an operator. The part that raises an alarm adds only the facts of the case.
docs/reference/alarms.md lists the same sources, and a test keeps the two in step.
"""

from dataclasses import dataclass

ANY_CODE = "*"


@dataclass(frozen=True, slots=True)
class Wording:
    """The fixed words of one kind of alarm. In `advice`, `{line}` stands for the line's name."""

    problem: str
    advice: str
    clears_when: str  # completes the sentence "The alarm clears when ..."


_CHECK_AGAIN = "`surfgrade trigger --line {line} --reference`, or Start capture on the dashboard"
_TELL_ENGINEER = "Tell the engineer who looks after the station, and pass on the alarm's detail."
_MAKE_ROOM = "Free some space, or set keep_days, keep_free_gb or move_to in [storage]."
_REPAIR_MODEL = (
    "Put the model's file back from a backup, or train it again. To do without it, give the line "
    "another model file in station.toml."
)

_NOT_THE_SAMPLES_FAULT = Wording(
    "A sample was set aside, because measuring it broke off. Its files are stored.",
    "Look for the cause in the station's log. Then `surfgrade retry` measures the sample again.",
    "this sample or a later one has been measured",
)

# These can come from any source that writes to the archive or the database.
_STORAGE_FAULTS = {
    "disk_full": Wording("A disk is full, so samples wait.", _MAKE_ROOM, "there is room again"),
    "database_locked": Wording(
        "Another program has locked the station's database, so nothing can be stored.",
        "Close the program that has station.sqlite open.",
        "the station can store again",
    ),
    "database_damaged": Wording(
        "The station's database is damaged.",
        "Stop the station, run `surfgrade verify`, and restore a backup if it confirms this.",
        "the station can store again",
    ),
    "storage_error": Wording(
        "The station cannot read or write its data, although the disk is not full.",
        "Check the disk, its mount, and the permissions of the data folder.",
        "the station can store again",
    ),
}

CATALOGUE: dict[str, dict[str, Wording]] = {
    "hold": {
        ANY_CODE: Wording(
            "The line is on hold, so it refuses product samples.",
            "When the work at the line is done, run `surfgrade release --line {line}`.",
            "the line is released",
        )
    },
    "turntable": {
        ANY_CODE: Wording(
            "The turntable has a fault.",
            "Check the table and its controller, then start a new sample.",
            "the table answers again, or after a stall, when a set of photos has been taken",
        )
    },
    "clearing": {
        ANY_CODE: Wording(
            "The table was not cleared, so no new heap was poured.",
            "Clear the mat by hand. Check the clear relay, its supply and its air, and clear_s. "
            "Then start a new sample.",
            "a set of photos has been taken",
        )
    },
    "camera": {
        ANY_CODE: Wording(
            "The camera has a fault.",
            "Check that the camera is switched on and connected, then start a new sample.",
            "the camera works again; the station tries it by itself",
        )
    },
    "shutter": {
        "shutter_worn": Wording(
            "The camera's shutter is near the end of its rated life, or past it. Samples go on.",
            "Have a spare camera ready. If this one gets a new shutter, or is to stay in use, "
            "raise camera.shutter_life_cycles.",
            "another camera is used, or the forecast is longer than 14 days",
        )
    },
    "reconstruction": {
        **dict.fromkeys(("worker_lost", "station_error"), _NOT_THE_SAMPLES_FAULT),
        **dict.fromkeys(
            ("device_error", "device_timeout"),
            Wording(
                "The reconstruction program failed on a heap. Its photos are stored.",
                "Check the program on the worker's machine. Then `surfgrade retry` measures the "
                "heap again.",
                "this heap or a later one has been measured",
            ),
        ),
        ANY_CODE: Wording(
            "A heap could not be measured from its photos.",
            "Look at the photos on the dashboard, fix what is wrong, and take a new sample.",
            "a later heap has been measured",
        ),
    },
    "csi": {
        ANY_CODE: Wording(
            "The instrument did not deliver a measurement.",
            "Check the instrument and its software, then start a new sample.",
            "the next export arrives for a trigger",
        )
    },
    "inbox": {
        ANY_CODE: Wording(
            "The station cannot see the files in the inbox.",
            "Check the network share, or the inbox's path in station.toml.",
            "the inbox can be read again",
        )
    },
    "writer": {
        ANY_CODE: Wording(
            "A file in the inbox is not graded, because a program still has it open for writing.",
            "Let that program finish its export, or close it.",
            "the file is closed or removed",
        )
    },
    "late_data": {
        ANY_CODE: Wording(
            "A file grew after its sample had ended, so that result came from a part of the file. "
            "The whole file is measured, and its result replaces the first.",
            "Check any decision that was based on the first result. Raise inbox.patience_s and "
            "inbox.text_patience_s, or have the instrument write under a .tmp name and rename it.",
            "an hour has passed",
        )
    },
    "export": {
        **dict.fromkeys(("worker_lost", "station_error"), _NOT_THE_SAMPLES_FAULT),
        "unfinished_file": Wording(
            "A file from the inbox is empty, cut short or damaged.",
            "Check that the instrument saves its files completely, and export it again.",
            "a later file has been measured",
        ),
        ANY_CODE: Wording(
            "A file from the inbox could not be measured.",
            "Fix the cause, and export the measurement again.",
            "a later file has been measured",
        ),
    },
    "model": {
        "no_model": Wording(
            "Samples are measured and stored, but get no verdict: there is no model or limit yet.",
            "Set limits with `surfgrade products set`, or label some samples and run `surfgrade "
            "train`. Then run `surfgrade regrade --line {line}`.",
            "the product has limits or a model",
        ),
        "model_missing": Wording(
            "A model's file has disappeared. Its samples are measured, and wait for their grade.",
            _REPAIR_MODEL,
            "the model can be read again; the waiting samples are then graded",
        ),
        "model_damaged": Wording(
            "A model's file cannot be used. Its samples are measured, and wait for their grade.",
            _REPAIR_MODEL,
            "the model can be read again; the waiting samples are then graded",
        ),
        "model_guesses": Wording(
            "A model does no better than guessing. Its samples are measured, and wait for their "
            "grade.",
            "Train it on more specimens, or put the earlier model back. To use it as it is, run "
            "`surfgrade adjust --accept-guessing` on its file.",
            "the file holds a model that may be used; the waiting samples are then graded",
        ),
    },
    "verdicts": {
        "no_verdicts": Wording(
            "Several samples in a row have ended without a verdict.",
            "Look at those samples on the dashboard, and fix the cause.",
            "a later sample gets a verdict",
        )
    },
    "reference": {
        "drift": Wording(
            "The reference artefact measures differently than before, so samples get no grades.",
            f"Clean the artefact and check the instrument. Then repeat the check: {_CHECK_AGAIN}.",
            "a check passes",
        ),
        "reference_failed": Wording(
            "The check for drift failed, because the reference artefact could not be measured.",
            f"Fix the cause. Then repeat the check: {_CHECK_AGAIN}.",
            "a check passes",
        ),
        "reference_due": Wording(
            "The check for drift is due.",
            f"Put the reference artefact in place. Then start the check: {_CHECK_AGAIN}.",
            "a check passes",
        ),
    },
    "workers": {
        "no_workers": Wording(
            "No worker is running, so no sample can be measured. Samples wait.",
            "Start `surfgrade worker`, or set workers to 1 or more in station.toml.",
            "a worker connects",
        ),
        "no_engine": Wording(
            "No running worker can reconstruct these photos. The samples wait.",
            "Start a worker on a machine that has the engine, with that engine in its config.",
            "such a worker connects",
        ),
        "workers_crashing": Wording(
            "Workers keep crashing or breaking off.",
            "Check the machine's memory, and the station's log. Afterwards, `surfgrade retry` "
            "measures the samples that have failed because of this.",
            "a sample has been measured, or no worker has crashed for ten minutes",
        ),
    },
    "release": {
        "wrong_release": Wording(
            "A worker gets no work, because it runs another release than the station.",
            "Install the station's release of surfgrade on that machine, and restart the worker.",
            "that worker has been upgraded or stopped",
        )
    },
    "worker": {
        "no_licence": Wording(
            "The reconstruction program has no valid licence, so samples wait.",
            "Start the program by hand on the worker's machine, and sign in or renew the licence.",
            "a waiting sample has been measured; the station tries again by itself",
        ),
        "station_error": Wording(
            "The station met an error of its own while it was grading a sample.",
            f"{_TELL_ENGINEER} Afterwards, `surfgrade retry` measures the sample again.",
            "a sample has been graded",
        ),
        ANY_CODE: Wording(
            "A worker lacks something that it needs, so samples wait.",
            "Fix the cause on the worker's machine.",
            "a waiting sample has been measured; the station tries again by itself",
        ),
    },
    "grading": {
        "stuck": Wording(
            "Grading has been stuck in one step for a long time, so samples wait.",
            "Check the network share or the disk that holds the models and the archive.",
            "that step ends",
        ),
        ANY_CODE: Wording(
            "The station cannot check its models, or grade the samples that wait.",
            _TELL_ENGINEER,
            "that step works again",
        ),
    },
    "disk": {
        "disk_low": Wording("The disk is filling up.", _MAKE_ROOM, "there is enough room"),
        "disk_full": Wording(
            "The disk is full, so no new samples are taken.", _MAKE_ROOM, "there is room again"
        ),
        ANY_CODE: Wording(
            "The station cannot tell how full its disk is.", _TELL_ENGINEER, "it can again"
        ),
    },
    "retention": {
        "volume_unusable": Wording(
            "Old raw files cannot be moved, so the disk will fill up.",
            "Mount the volume that storage.move_to names, make that folder, or free space there.",
            "the volume takes files again; the station tries every 10 seconds",
        ),
        "sample_passed_over": Wording(
            "The raw files of a sample could not be moved or deleted. The others still are.",
            "Check that folder's files and permissions, in the archive and under storage.move_to.",
            "those files have been dealt with; the station tries again every 10 minutes",
        ),
        "goal_out_of_reach": Wording(
            "The station has stopped making room, because it cannot reach storage.keep_free_gb.",
            "Delete other files from that disk, such as old exports in the inbox, or lower "
            "keep_free_gb and restart the station.",
            "the goal can be reached; the station checks every minute",
        ),
        "stuck": Wording(
            "Moving or deleting old raw files has been stuck for two minutes. Grading goes on.",
            "Check the network share or the disk that storage.move_to names.",
            "that step ends",
        ),
        ANY_CODE: Wording(
            "Old raw files are not being moved or removed, so the disk will fill up.",
            _TELL_ENGINEER,
            "the next attempt works; the station tries again by itself",
        ),
    },
    "connections": {
        ANY_CODE: Wording(
            "A program has sent too much data or opened too many connections, so the station "
            "has closed connections. Clients and workers connect again, and miss nothing.",
            "Find that program and stop it, or revoke its key.",
            "this has not happened for five minutes",
        )
    },
    "records": {
        ANY_CODE: Wording(
            "Another program has changed the stored records, or the station's signing key was "
            "lost or replaced. Grading goes on.",
            "Tell the person responsible for quality. `surfgrade verify` names the first record "
            "that was altered.",
            "the station is started again after it has stored a new record",
        )
    },
    "keys": {
        ANY_CODE: Wording(
            "The list of keys cannot be used, so other machines cannot connect.",
            "Repair data/keys/ring.json. If you take it from a backup, check which keys are valid.",
            "the list can be read",
        )
    },
    "web": {
        ANY_CODE: Wording(
            "The dashboard is not available. Grading goes on.",
            "Check the settings in [web], and the station's log.",
            "the dashboard is serving again",
        )
    },
    "opcua": {
        ANY_CODE: Wording(
            "The OPC UA link is down, so the PLC gets no results. Grading goes on.",
            "Check the settings in [opcua], and the station's log.",
            "the link is serving again",
        )
    },
    "mqtt": {
        ANY_CODE: Wording(
            "The MQTT link is down. Results are kept, and are sent when it is back.",
            "Check the broker, the network, and the settings in [mqtt].",
            "the broker is reached again",
        )
    },
    "notices": {
        ANY_CODE: Wording(
            "Notices do not reach all who should get them. They are kept, and grading goes on.",
            "Check the network and the destination, and try it with `surfgrade notices test`.",
            "each destination has accepted what waits for it",
        )
    },
    "jobs": {
        ANY_CODE: Wording(
            "The station cannot keep its queue of samples up to date.",
            _TELL_ENGINEER,
            "that step works again",
        )
    },
    "schedule": {
        ANY_CODE: Wording(
            "A scheduled sample could not be started.",
            _TELL_ENGINEER,
            "the next scheduled sample starts",
        )
    },
    "station": {
        "no_answer": Wording(  # only notices can carry this one
            "The station has stopped answering, and gives no verdicts.",
            "Restart the station, and check its disk.",
            "the station answers again",
        ),
        "stuck": Wording(
            "The line has been stuck in one step for a long time, and takes no samples.",
            "Check the network share and the disk.",
            "that step ends",
        ),
        ANY_CODE: Wording(
            "The station met an error of its own.", _TELL_ENGINEER, "that step works again"
        ),
    },
}
_UNLISTED = Wording("A part of the station has a fault.", _TELL_ENGINEER, "that part works again")


def wording_for(source: str, code: str) -> Wording:
    """The words for an alarm. A source that is not listed gets general ones."""
    by_code = CATALOGUE.get(source, {})
    return by_code.get(code) or _STORAGE_FAULTS.get(code) or by_code.get(ANY_CODE) or _UNLISTED
