"""Python code with known call chains. Usage: scenes.py SCENE SECONDS"""

import asyncio
import ctypes
import os
import subprocess
import sys
import threading
import time

TIMES = {"seventy": 0, "twenty": 0, "ten": 0}


def spin(count):
    total = 0
    for number in range(count):
        total += number * number  # the hot line
    return total


def seventy():
    spin(70000)


def twenty():
    yield spin(20000)


async def ten():
    spin(10000)


async def awaits():
    await ten()


def timed(name, call):
    start = time.thread_time_ns()
    call()
    TIMES[name] += time.thread_time_ns() - start


def resume(generator):
    try:
        generator.send(None)
    except StopIteration:
        return


def repeat(seconds, call):
    """Counts CPU time, so that a busy machine gives as many samples as an idle one."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        call()


def one_turn():
    timed("seventy", seventy)
    timed("twenty", lambda: resume(twenty()))
    timed("ten", lambda: resume(awaits()))


def shares(seconds):
    repeat(seconds, one_turn)
    print(*TIMES.values())


def called_back():
    spin(50000)


def extension(seconds):
    library = ctypes.PyDLL("./extension.so")
    callback = ctypes.PYFUNCTYPE(None)(called_back)
    repeat(seconds, lambda: library.native_outer(callback))


def in_thread(seconds):
    repeat(seconds, seventy)


def in_fork(seconds):
    repeat(seconds, seventy)


def in_subprocess(seconds):
    repeat(seconds, seventy)


async def in_task(seconds):
    await asyncio.sleep(0)
    repeat(seconds, seventy)


def family(seconds):
    thread = threading.Thread(target=in_thread, args=(seconds / 4,))
    thread.start()
    thread.join()
    if os.fork() == 0:
        in_fork(seconds / 4)
        os._exit(0)
    os.wait()
    subprocess.run([sys.executable, __file__, "in_subprocess", str(seconds / 4)], input=b"", stdout=subprocess.PIPE)
    asyncio.run(in_task(seconds / 4))


def a_leaf(number):
    return number


def b_leaf(number):
    return number


def c_leaf(number):
    return number


def a_middle(number):
    return a_leaf(number)


def b_middle(number):
    return min([number], key=b_leaf)


def c_middle(number):
    yield c_leaf(number)


def alternate(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for number in range(1000):
            a_middle(number)
            b_middle(number)
            for _ in c_middle(number):
                pass


def descend(depth, seconds):
    return descend(depth - 1, seconds) if depth else repeat(seconds, seventy)


def deep(seconds):
    descend(900, seconds)


def generated(seconds):
    """Each module's code is freed when it has run, and the next takes its addresses."""
    end, number = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        number += 1
        text = f"def inner_{number}(): spin(40000)\ndef outer_{number}(): inner_{number}()\nouter_{number}()"
        names = {"spin": spin}
        exec(compile(text, f"made_{number}.py", "exec"), names)
        names.clear()


def nested(seconds):
    """Python never hashes a nested function's full name, and here the file's name stays the same too."""
    end, number = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        number += 1
        names = {"spin": spin}
        exec(f"def outer_{number}():\n def inner_{number}(): spin(40000)\n inner_{number}()\nouter_{number}()", names)
        names.clear()


def größe():
    spin(50000)


def 関数():
    größe()


def unicode(seconds):
    repeat(seconds, 関数)


def garbage(seconds):
    library = ctypes.PyDLL("./extension.so")
    state = ctypes.pythonapi.PyThreadState_Get
    state.restype = ctypes.c_void_p
    library.spin_with_garbage(ctypes.c_void_p(state()), ctypes.c_double(seconds))


def waits_in_thread(lock):
    lock.acquire()


def crowd(seconds):
    lock = threading.Lock()
    lock.acquire()
    threading.stack_size(1 << 16)
    for _ in range(1000):
        threading.Thread(target=waits_in_thread, args=(lock,), daemon=True).start()
    repeat(seconds, seventy)


def spawns(_):
    """The kernel holds the parent, uninterruptibly, until the child has opened the FIFO and called exec."""
    os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, "fifo", os.O_RDONLY, 0)])


def hang(_):
    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=waits_in_thread, args=(lock,), daemon=True).start()
    time.sleep(0.1)
    print("hanging", flush=True)
    print(os.read(0, 100).decode(), end="")


print("ready", flush=True)
if sys.argv[1] != "hang":
    sys.stdin.readline()
globals()[sys.argv[1]](float(sys.argv[2]))
