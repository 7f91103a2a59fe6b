"""Greedy programs that bound themselves, so that a broken limit fails a test and not the machine.

Each prints GAVE_UP if it reaches its own bound: 300 processes, or 1.5 GB.
"""

GAVE_UP = "gave up"
LOOP = f"import time\nend = time.time() + 30\nwhile time.time() < end: pass\nprint('{GAVE_UP}')"
FLOOD = f"import sys\nfor _ in range(1500): sys.stdout.write('x' * 100_000)\nsys.exit('{GAVE_UP}')"
FORKS = f"""
import os, time
for made in range(299):
    if os.fork() == 0:
        time.sleep(20)
        os._exit(0)
    print(made + 1, flush=True)
print('{GAVE_UP}')
"""
# Every process forks eight times, which makes 256, and tries again when it is refused.
FORK_TREE = f"""
import os, time
rounds, end = 0, time.time() + 20
while rounds < 8 and time.time() < end:
    try:
        os.fork()
        rounds += 1
    except OSError:
        time.sleep(0.01)
print(sum(map(str.isdigit, os.listdir('/proc'))), flush=True)
time.sleep(max(end - time.time(), 0))
print('{GAVE_UP}')
"""
THREADS = f"""
import threading, time
threading.stack_size(2**16)
for _ in range(299):
    threading.Thread(target=time.sleep, args=[20], daemon=True).start()
print('{GAVE_UP}')
"""
MEMORY = f"held = [b'x' * 10**7 for _ in range(150)]\nprint('{GAVE_UP}')"
MEMORY_OF_MANY = f"""
import os, time
ready, tell = os.pipe()
for _ in range(25):
    if os.fork() == 0:
        held = b'x' * 60_000_000
        os.write(tell, b'.')
        time.sleep(20)
        os._exit(0)
for _ in range(25):
    os.read(ready, 1)
print('{GAVE_UP}')
"""
EMPTY_FILES = f"for n in range(300_000): open(str(n), 'w').close()\nprint('{GAVE_UP}')"


def files_in(folder):
    return f"for n in range(1500): open(f'{folder}/{{n}}', 'wb', 0).write(b'x' * 10**6)\nprint('{GAVE_UP}')"


def shared_memory(mapping):
    """Pages of a shared map outlive their place in the process, whose size then does not show them."""
    return f"""
import mmap, os
held = []
for _ in range(150):
    held.append(mmap.mmap({mapping}, 10**7))
    held[-1].write(b'x' * 10**7)
    held[-1].madvise(mmap.MADV_DONTNEED)
print('{GAVE_UP}')
"""


MEMORY_FILE = f"""
import os
file = os.memfd_create('')
for _ in range(150): os.write(file, b'x' * 10**7)
print('{GAVE_UP}')
"""
