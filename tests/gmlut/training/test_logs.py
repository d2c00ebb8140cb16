from gmlut.training.logs import plot_curves


def test_curves_show_loss_and_validation_score_against_step():
    history = [
        {"step": 5, "seconds": 1.0, "loss": 0.5, "learning_rate": 1e-3, "val_psnr_pq": None},
        {"step": 10, "seconds": 2.0, "loss": 0.25, "learning_rate": 1e-4, "val_psnr_pq": 31.0},
    ]
    loss_axes, score_axes = plot_curves(history).axes
    assert loss_axes.get_xlabel() == score_axes.get_xlabel() == "Step"
    assert loss_axes.get_ylabel() == "Training loss"
    assert score_axes.get_ylabel() == "Validation PQ-PSNR (dB)"
    assert loss_axes.lines[0].get_xydata().tolist() == [[5, 0.5], [10, 0.25]]
    assert score_axes.lines[0].get_xydata().tolist() == [[10, 31.0]]
