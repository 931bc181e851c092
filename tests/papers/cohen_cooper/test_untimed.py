"""Work on the input image that is not timed is named in the finding."""

import numpy as np

import archsim


def test_the_finding_names_what_was_done_to_the_image_off_the_clock():
    assert "leaves out turning the picture" in str(archsim.run("auto-binary").finding)
    assert "leaves out" not in str(archsim.run("fig-14").finding)
    rng = np.random.default_rng(0)
    mask = np.arange(64)[None].repeat(64, axis=0) // 32
    image = rng.normal(100 + 50 * mask, 10)
    own = archsim.run("fig-14", image=image, examples=[image], example_labels=[mask])
    assert "an example that is the image itself" in str(own.finding)
