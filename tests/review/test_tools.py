"""The tools, on shapes whose answer is known."""

import numpy as np
import pytest

from liverflow.errors import InputError
from liverflow.imaging.volume import Volume
from liverflow.review.editor import Editor
from liverflow.review.history import History
from liverflow.review.lesion_editor import LesionEditor
from liverflow.review.strokes import Stroke
from tests.lesions.made import lesion

SPACING_MM = np.array([2, 2, 4])
X, Y, Z = np.ogrid[:240:2, :160:2, :160:4]


def ball(x, radius, y=80, z=80):
    return (X - x) ** 2 + (Y - y) ** 2 + (Z - z) ** 2 <= radius**2


LIVER, MASS = ball(80, 60), ball(160, 32) & ~ball(80, 60)


class Session:
    def __init__(self, signal, probability=None, **layers):
        noisy = signal + np.random.default_rng(0).normal(0, 8, LIVER.shape)
        self.scan = Volume(noisy, np.diag([*SPACING_MM, 1]))
        self.editor = Editor(self.scan, lambda: probability, LesionEditor(self.scan, lambda: False))
        self.history, self.revision = self.history_of(layers), 0

    def history_of(self, layers):
        lesions = [lesion(1, layers["lesion"], scan=self.scan)] if "lesion" in layers else []
        return History({name: each for name, each in layers.items() if name != "lesion"}, self.scan, lesions)

    def __getitem__(self, layer):
        return self.history.layers[layer]

    def use(self, tool, *points_mm, target="liver", adds=True, **sent):
        stroke = Stroke.of(
            {
                "tool": tool,
                "target": target,
                "adds": adds,
                "axis": 2,
                "points": np.array(points_mm) / SPACING_MM,
                **sent,
            },
            LIVER.shape,
        )
        self.revision += 1
        self.history.add(self.editor.propose(self.history, str(self.revision), stroke).edit)


def dice(one, other):
    return 2 * np.count_nonzero((one != 0) & other) / (np.count_nonzero(one) + np.count_nonzero(other))


@pytest.mark.parametrize("brightness", [50, 220])
def test_a_pour_fills_a_mass_that_the_network_missed(brightness):
    session = Session(120 * LIVER + brightness * MASS, LIVER * 1.0, liver=LIVER)
    session.use("water", (165, 80, 80))
    assert session["liver"][LIVER].all() and dice(session["liver"] & ~LIVER, MASS) > 0.92


def test_the_networks_probability_holds_the_water_where_the_image_has_no_edge():
    session = Session(np.full(LIVER.shape, 120), LIVER * 1.0, liver=LIVER & (X < 100))
    session.use("water", (120, 80, 80))
    assert dice(session["liver"], LIVER) > 0.98


@pytest.mark.parametrize("brightness", [120, 220])
def test_a_drain_takes_a_leak_off_at_its_neck(brightness):
    leak = ball(172, 35) & ~LIVER
    session = Session(120 * LIVER + brightness * leak, (LIVER | leak) * 1.0, liver=LIVER | leak)
    session.use("water", (172, 80, 80), adds=False)
    assert dice(session["liver"], LIVER) > 0.98


@pytest.mark.parametrize("adds", [False, True])
def test_a_click_does_not_run_along_a_thin_rim(adds):
    """The network takes the whole rim for an error, as it does the lump that was clicked."""
    inner, lump = ball(80, 54), ball(80, 14, y=134)
    mask, believed = (inner & ~lump, LIVER) if adds else (LIVER | lump, inner & ~lump)
    session = Session(np.full(LIVER.shape, 120), believed * 1.0, liver=mask)
    session.use("water", (80, 132, 80), adds=adds)
    changed = (session["liver"] != 0) != mask
    assert changed[lump & LIVER].mean() > 0.85 and not (changed & (Y < 50)).any()


def test_more_water_wets_more():
    session, volumes = Session(np.full(LIVER.shape, 120), liver=LIVER), []
    for more in (-12, -6, 0, 6):
        session.use("water", (160, 80, 80), more=more)
        volumes.append(np.count_nonzero(session["liver"]))
        session.history.undo()
    assert np.count_nonzero(LIVER) < volumes[0] and (np.diff(volumes) > 0).all()


def test_a_liver_can_be_poured_into_an_empty_mask():
    session = Session(120 * LIVER, np.zeros(LIVER.shape), liver=LIVER & False)
    session.use("water", (80, 80, 80))
    assert dice(session["liver"], LIVER) > 0.95


@pytest.mark.parametrize("radius_mm", [7, 25])
def test_a_lesion_in_the_liver_is_marked_by_one_click_and_leaves_the_liver_as_it_is(radius_mm):
    bright = ball(140 - radius_mm, radius_mm)
    session = Session(120 * LIVER + 100 * (bright | MASS), liver=LIVER)
    session.use("water", (140 - radius_mm, 80, 80), target="lesion")
    assert dice(session["lesion"], bright) > 0.7 and np.array_equal(session["liver"], LIVER)


def test_a_click_that_can_do_nothing_says_so():
    with pytest.raises(InputError, match="no lesion to drain"):
        Session(120 * LIVER, liver=LIVER).use("water", (80, 80, 80), target="lesion", adds=False)


@pytest.mark.parametrize(("radius_mm", "point_mm"), [(58, (80, 80, 80)), (62, (200, 80, 80))])
def test_a_drag_from_the_other_side_of_the_outline_moves_all_of_it(radius_mm, point_mm):
    first = ball(80, radius_mm)
    session = Session(120 * LIVER, liver=first)
    session.use("water", point_mm, adds=radius_mm < 60)
    assert np.array_equal(session["liver"], first)
    session.use("water", point_mm, adds=radius_mm < 60, more=20)
    assert dice(first, LIVER) < 0.96 and dice(session["liver"], LIVER) > 0.99


@pytest.mark.parametrize("axis", range(3))
def test_the_brush_is_round_in_millimetres_and_leaves_no_gaps(axis):
    session, step = Session(0 * LIVER, liver=LIVER & False), np.roll([0, 60, 0], axis)
    session.use("brush", (80, 80, 80), 80 + step, axis=axis, radiusMm=15, slices=1)
    area_mm2 = np.count_nonzero(session["liver"]) / 3 * np.delete(SPACING_MM, axis).prod()
    assert area_mm2 == pytest.approx(np.pi * 15**2 + 60 * 30, rel=0.07)


def test_the_lasso_takes_what_it_encloses_even_around_the_scans_edge():
    session = Session(0 * LIVER, liver=LIVER | True)
    session.use("lasso", (-3, -3, 80), (41, -3, 80), (41, 21, 80), (-3, 21, 80), adds=False)
    assert np.array_equal(session["liver"] == 0, (X < 41) & (Y < 21) & (Z == 80))


def quarters():
    """Segments IV, V, VI and VIII, cut at x = 80 and, on the right, at y = 80 and z = 80."""
    return np.where(X < 80, 4, np.where(Y < 80, 6, np.where(Z < 80, 5, 8))) * LIVER


def test_a_boundary_moves_onto_a_point_alone_and_stays_on_an_earlier_one():
    session = Session(120 * LIVER, liver=LIVER, segments=quarters())

    def boundary_mm(y, z):
        return 2 * np.flatnonzero(session["segments"][:, y // 2, z // 4] == 4)[-1] + 1

    session.use("boundary", (80, 60, 60), (100, 60, 60))
    assert boundary_mm(60, 60) == pytest.approx(100, abs=3)
    right = (session["segments"] > 4) & (quarters() > 4)
    assert np.array_equal(session["segments"][right], quarters()[right])
    session.use("boundary", (boundary_mm(100, 100), 100, 100), (66, 100, 100))
    assert (boundary_mm(60, 60), boundary_mm(100, 100)) == pytest.approx((100, 66), abs=3)
    assert np.array_equal(session["segments"] > 0, LIVER)


def test_a_click_moves_a_boundary_of_the_slice_that_is_seen():
    """The portal vein's boundary is nearer, but lies between this slice and the next."""
    session = Session(120 * LIVER, liver=LIVER, segments=quarters())
    session.use("boundary", (90, 110, 80))
    assert session.history.done[-1].pin.boundary == "middle hepatic vein"
    with pytest.raises(InputError, match="this slice"):
        session.use("boundary", (90, 110, 0))


def test_any_strokes_keep_the_masks_in_agreement_and_undo_exactly():
    random = np.random.default_rng(1)
    layers = {"liver": LIVER, "segments": quarters(), "spleen": ball(190, 30), "lesion": ball(60, 12)}
    session, states = Session(120 * LIVER, **layers), [layers]
    for _ in range(30):
        points = random.uniform(0, (240, 160, 160), (3, 3))
        axis = int(random.integers(3))
        points[:, axis] = 4 * (points[0, axis] // 4)
        target, adds = random.choice(["liver", "lesion", "spleen"]), bool(random.random() < 0.6)
        session.use(
            random.choice(["brush", "lasso"]),
            *points,
            axis=axis,
            target=target,
            adds=adds,
            radiusMm=12,
            slices=2,
        )
        liver = session["liver"] > 0
        assert np.array_equal(session["segments"] > 0, liver)
        assert not (session["lesion"] & ~liver).any() and not (session["spleen"] & liver).any()
        states.append({name: session[name].copy() for name in layers})
    replayed = session.history_of(layers)
    replayed.replay(session.history.draft("basis"))
    for state in reversed(states):
        assert all(np.array_equal(replayed.layers[name], state[name]) for name in layers)
        replayed.undo()
