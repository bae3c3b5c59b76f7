"""A node in this process, spoken to over loopback."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest
from pydicom import dcmread
from pydicom.uid import PositronEmissionTomographyImageStorage
from pynetdicom import AE

import liverflow
from liverflow import pipeline
from liverflow.errors import LiverflowError
from liverflow.jobs.settings import JobSettings
from liverflow.jobs.worker import Worker, WorkerLostError
from liverflow.node import receiver, service
from liverflow.node.settings import Destination
from liverflow.store import archive
from liverflow.writers import load_result
from testbed.dicom_builder import another_instance, classic_series, ct_series
from testbed.unattended import LOOPBACK, store, wait_until
from tests.batches import edit_mask

NEVER_S = 10**6


@pytest.fixture
def listen(tmp_path, settings, pacs, monkeypatch):
    monkeypatch.setattr(Worker, "call", lambda _, function, *arguments: function(*arguments))
    settings = replace(settings, destination=Destination.parse(pacs.address))

    def start(folder="node", formats=("nifti", "sr"), series=None, **changes):
        job_settings = JobSettings.checked(
            method=None, model=None, options=pipeline.Options(formats=formats, series=series)
        )
        return service.listen(tmp_path / folder, replace(settings, **changes), job_settings)

    return start


@pytest.fixture
def study(tmp_path, images):
    return tmp_path / "node" / images[0].StudyInstanceUID


def send(port, images):
    assert list(store(port, images)) == [0] * len(images)


def stock(listen, images):
    """Hand over images without a race against the quiet time; the next node to start finds them."""
    with listen(quiet_s=NEVER_S) as port:
        send(port, images)


def finished(run):
    wait_until(run.exists)
    return json.loads((run / "run.json").read_text())


def delivered(run):
    wait_until((run / "sent.json").exists)
    return load_result(run)


def test_echo_is_answered_for_named_callers_only(listen, program):
    def echo(title):
        return subprocess.run([program("echoscu"), "-aet", title, LOOPBACK, str(port)]).returncode

    with listen(callers=("SCANNER",)) as port:
        assert echo("SCANNER") == 0
        assert echo("STRANGER") != 0


def test_a_port_in_use_is_named(listen):
    with listen() as port, pytest.raises(LiverflowError, match="cannot listen"), listen("other", port=port):
        pass


def test_a_quiet_study_is_segmented_and_its_seg_and_sr_are_sent(listen, images, study, pacs):
    stock(listen, images)
    with listen():
        result = delivered(study / "run-1")
    assert (result["status"], result["input"]) == ("ok", f"{study.name}/images")
    assert [(item.Modality, item.StudyInstanceUID) for item in pacs.received] == [
        ("SEG", study.name),
        ("SR", study.name),
    ]


def test_every_series_is_segmented_if_asked_and_only_the_results_own_is_sent(
    listen, images, phantom, study, pacs
):
    stock(
        listen, images + classic_series(phantom.array * 2, phantom.affine, PatientID="SECRET", SeriesNumber=9)
    )
    with listen(series="all"):
        result = delivered(study / "run-1")
    assert [(each["status"], each["folder"]) for each in result["series"]] == [
        ("ok", "."),
        ("ok", "series/9"),
    ]
    assert [item.Modality for item in pacs.received] == ["SEG", "SR"]


def test_an_overlay_that_was_asked_for_is_sent_too(listen, images, study, pacs):
    stock(listen, images)
    with listen(formats=("sr", "overlay", "rtstruct")):
        delivered(study / "run-1")
    pictures = [dcmread(path).SOPInstanceUID for path in sorted(study.glob("run-1/overlay/*"))]
    assert [item.Modality for item in pacs.received[:2]] == ["SEG", "SR"]
    assert pictures and [item.SOPInstanceUID for item in pacs.received[2:]] == pictures


def test_a_late_slice_causes_a_new_run_and_a_repeated_one_does_not(listen, images, study, pacs):
    stock(listen, images[:-1])
    with listen() as port:
        assert delivered(study / "run-1")["stack"]["shape"][2] == len(images) - 1
        send(port, images[-1:])
        assert delivered(study / "run-2")["stack"]["shape"][2] == len(images)
        before = {path: path.stat().st_mtime_ns for path in study.glob("images/*")}
        send(port, images[:3])
        assert {path: path.stat().st_mtime_ns for path in study.glob("images/*")} == before


def test_a_late_series_that_changes_nothing_is_not_sent_again(listen, images, phantom, study, pacs):
    stock(listen, images)
    with listen() as port:
        delivered(study / "run-1")
        send(port, classic_series(phantom.array[..., :1], phantom.affine, PatientID="SECRET", SeriesNumber=2))
        assert finished(study / "run-2")["repeats"] == "run-1"
    assert len(pacs.received) == 2


@pytest.mark.parametrize("new_uids", [False, True])
def test_a_study_that_comes_again_for_another_patient_is_sent_anew(listen, images, study, pacs, new_uids):
    stock(listen, images)
    with listen():
        delivered(study / "run-1")
    for image in images:
        image.PatientID = "PUBLIC"
    again = [another_instance(image, SeriesInstanceUID="1.2.3") for image in images]
    stock(listen, again if new_uids else images)
    with listen():
        delivered(study / "run-2")
    assert [item.PatientID for item in pacs.received] == ["SECRET", "SECRET", "PUBLIC", "PUBLIC"]


def test_a_rejected_mask_is_not_sent_when_a_late_image_comes(listen, images, phantom, study, pacs):
    stock(listen, images)
    with listen(destination=None):
        finished(study / "run-1")
    liverflow.reject(study / "run-1", by="Ann", note="It leaks.")
    with listen() as port:
        send(port, classic_series(phantom.array[..., :1], phantom.affine, PatientID="SECRET", SeriesNumber=2))
        assert not finished(study / "run-2")["forward"]
    assert load_result(study / "run-2")["review"]["note"] == "It leaks." and not pacs.received


@pytest.mark.parametrize("study_uid", [None, "1.2.9"])
def test_a_correction_is_sent_when_the_study_comes_again_for_another_patient(
    listen, images, study, pacs, study_uid
):
    stock(listen, images)
    with listen():
        automatic_ml = delivered(study / "run-1")["volume_ml"]
    edit_mask(study / "run-1/liver.nii.gz")
    corrected_ml = liverflow.accept(study / "run-1", by="Ann").volume_ml
    for image in images:
        image.PatientID, image.StudyInstanceUID = "PUBLIC", study_uid or study.name
    stock(listen, images)
    with listen():
        record = delivered(study.with_name(study_uid) / "run-1" if study_uid else study / "run-2")
    assert record["volume_ml"] == corrected_ml != automatic_ml and record["review"]["reviewer"] == "Ann"
    assert [item.PatientID for item in pacs.received[2:]] == ["PUBLIC", "PUBLIC"]


def test_a_rejection_of_an_earlier_run_holds_back_the_latest(listen, images, phantom, study, pacs):
    pacs.status = 0xA700
    stock(listen, images)
    with listen() as port:
        finished(study / "run-1")
        send(port, classic_series(phantom.array[..., :1], phantom.affine, PatientID="SECRET", SeriesNumber=2))
        assert finished(study / "run-2")["forward"]
    liverflow.reject(study / "run-1", by="Ann")
    pacs.status = 0
    with listen():
        assert not finished(study / "run-3")["forward"]
    assert not pacs.received


@pytest.mark.parametrize("lost", [0, 1])
def test_nothing_is_sent_after_an_aborted_transfer_until_the_study_has_come_whole(
    listen, images, phantom, study, pacs, caplog, lost
):
    with listen(quiet_s=NEVER_S) as port:
        entity = AE("SCANNER")
        entity.add_requested_context(images[0].SOPClassUID, images[0].file_meta.TransferSyntaxUID)
        association = entity.associate(LOOPBACK, port)
        for image in images[: len(images) - lost]:
            association.send_c_store(image)
        association.abort()
        wait_until(lambda: "broke off" in caplog.text)
        send(port, classic_series(phantom.array[..., :1], phantom.affine, PatientID="SECRET", SeriesNumber=2))
    with listen() as port:
        wait_until(lambda: "held back" in caplog.text)
        assert not pacs.received
        send(port, images[-1:])
        assert delivered(study / f"run-{1 + lost}")["stack"]["shape"][2] == len(images)
    assert len(pacs.received) == 2


def test_only_its_own_user_can_read_what_the_node_stores(listen, images, study):
    stock(listen, images)
    with listen():
        delivered(study / "run-1")
    assert not any(path.stat().st_mode & 0o077 for path in (study.parent, study, *study.rglob("*")))


def test_a_missing_slice_fails_the_run_until_it_comes(listen, images, study):
    stock(listen, images[:10] + images[11:])
    with listen() as port:
        assert finished(study / "run-1")["status"] == "failed"
        send(port, images[10:11])
        assert delivered(study / "run-2")["status"] == "ok"


def test_a_failure_does_not_name_the_patients(listen, images, study):
    stock(listen, [*images[:3], another_instance(images[3], PatientID="SECRET-2")])
    with listen():
        cause = finished(study / "run-1")["cause"]
    assert "more than one patient" in cause and "SECRET" not in cause


def test_a_doubtful_result_is_kept_with_its_images_and_not_sent(listen, images, study, pacs, monkeypatch):
    judge = pipeline.segmenter.judge
    monkeypatch.setattr(pipeline.segmenter, "judge", lambda *given: replace(judge(*given), status="doubtful"))
    considered, tidy = [], service._Node._tidy
    monkeypatch.setattr(service._Node, "_tidy", lambda self, uid: considered.append(tidy(self, uid)))
    stock(listen, images)
    with listen(keep_s=0.001):
        wait_until(lambda: considered)  # the step after sending
    assert load_result(study / "run-1")["status"] == "doubtful" and (study / "run-1/liver.seg.dcm").exists()
    assert not pacs.received and len(list(study.glob("images/*"))) == len(images)


def test_retries_survive_a_restart_and_only_then_may_images_go(listen, images, study, pacs):
    stock(listen, images)
    pacs.status = 0xA700
    with listen(keep_s=0.001):
        wait_until(lambda: pacs.refusals >= 2)
    assert (study / "images").exists() and not (study / "run-1/sent.json").exists()
    pacs.status = 0
    with listen(keep_s=0.001):
        wait_until(lambda: not (study / "images").exists())
    assert pacs.received[0].SOPInstanceUID == dcmread(study / "run-1/liver.seg.dcm").SOPInstanceUID


def test_a_result_made_without_a_destination_is_not_marked_for_one(listen, images, study):
    stock(listen, images)
    with listen(destination=None):
        assert finished(study / "run-1")["forward"] is False


def test_a_study_is_tried_again_after_its_worker_died(listen, images, study, monkeypatch):
    call = Worker.call

    def die_once(*_):
        monkeypatch.setattr(Worker, "call", call)
        raise WorkerLostError("killed")

    monkeypatch.setattr(Worker, "call", die_once)
    stock(listen, images)
    with listen():
        assert delivered(study / "run-1")["status"] == "ok"


@pytest.mark.filterwarnings("ignore:.*VR UI")
@pytest.mark.parametrize("uid", ["../outside", "..", "1.2/3", "", "1." * 40 + "1"])
def test_a_uid_that_is_no_uid_never_becomes_a_path(listen, images, tmp_path, uid):
    with listen() as port:
        assert list(store(port, [another_instance(images[0], StudyInstanceUID=uid)])) == [0xC000]
        if 0 < len(uid) <= 64:  # the sending library refuses the others as instance UIDs
            assert list(store(port, [another_instance(images[0], SOPInstanceUID=uid)])) == [0xC000]
    assert not list(tmp_path.rglob("*.dcm"))


def test_only_mr_is_taken(listen, images):
    with listen() as port:
        assert (
            list(
                store(port, [another_instance(images[0], SOPClassUID=PositronEmissionTomographyImageStorage)])
            )
            == []
        )


def test_the_disk_limit_holds_across_restarts_until_room_is_made(listen, images, study, monkeypatch):
    monkeypatch.setattr(archive, "_RECOUNT_INTERVAL_S", 0)
    limit_bytes = 4 * len(images[0].PixelData)
    with listen(limit_bytes=limit_bytes, quiet_s=NEVER_S) as port:
        assert list(store(port, images[:5])) == [0, 0, 0, 0xA700, 0xA700]
    assert sum(path.stat().st_size for path in study.rglob("*.dcm")) <= limit_bytes
    with listen(limit_bytes=limit_bytes, quiet_s=NEVER_S) as port:
        assert list(store(port, images[2:4])) == [0, 0xA700]
        shutil.rmtree(study)
        assert list(store(port, images[3:4])) == [0]


def test_an_object_over_the_size_limit_is_cut_off(listen, images, monkeypatch):
    monkeypatch.setattr(receiver, "LARGEST_OBJECT_BYTES", 2 * len(images[0].PixelData))
    with listen(quiet_s=NEVER_S) as port:
        assert list(store(port, [another_instance(images[0], PixelData=bytes(10**6))])) == []
        send(port, images[:3])


def test_a_ct_study_is_received_segmented_and_answered(listen, data, tmp_path, pacs):
    scan = liverflow.read(data / "other/ct-abdomen.nii.gz")
    images = ct_series(scan.array[:, :, ::3], scan.affine * [1, 1, 3, 1])
    stock(listen, images)
    with listen():
        result = delivered(tmp_path / "node" / images[0].StudyInstanceUID / "run-1")
    assert (result["modality"], [item.Modality for item in pacs.received]) == ("CT", ["SEG", "SR"])
