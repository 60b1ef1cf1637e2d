import os
import threading

import pytest

from mmevit.utils.threads import map_in_threads


@pytest.mark.skipif(not os.path.isdir('/proc/self/task'), reason='only Linux forks its workers')
def test_no_thread_is_still_ending_when_a_worker_may_be_forked():
    for _ in range(200):
        ids = map_in_threads(lambda _: str(threading.get_native_id()), range(8), '', 4)
        assert not set(ids) & set(os.listdir('/proc/self/task'))
