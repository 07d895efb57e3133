"""A worker gets a photo set while it is being taken, and learns how large it will be."""

from inprocess import SnapshotConfig, SnapshotLine
from surfgrade.daemon.store.archive import described


def test_a_job_says_how_many_photos_will_come(inprocess_station, monkeypatch):
    claimed = []

    def take_one_of_33(line, sample):
        archive = line.context.archive
        with archive.depositing() as folder:
            settings = line.config.sample_input()
            assert line.context.samples.take(sample, "photos", folder=folder, sample_input=settings)
        (photo := archive.root / folder / "000.jpg").write_text("photo")
        line.context.samples.note_photos(sample, [described(photo)])
        claimed.append(station.claim())

    monkeypatch.setattr(SnapshotLine, "capture", take_one_of_33)
    monkeypatch.setattr(SnapshotConfig, "files_per_capture", 33)
    station = inprocess_station(lines={"powder": {"kind": "snapshot"}})
    station.trigger("powder")
    station.run(2)
    (job,) = claimed
    assert (len(job.files), job.expected_files) == (1, 33)
