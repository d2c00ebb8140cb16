import torch

from gmdata.runtime.buffer_pool import allocate_buffer


def test_buffer_is_reused_only_after_its_last_view_is_released():
    shape = (1021, 1031)
    view = torch.from_numpy(allocate_buffer(shape)[:2].T)
    address = view.data_ptr()
    second_buffer = allocate_buffer(shape)
    assert second_buffer.ctypes.data != address
    del view
    assert allocate_buffer(shape).ctypes.data == address
