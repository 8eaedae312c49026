// The native methods of Known and Vandal.
#include <dlfcn.h>
#include <jni.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa)) static jlong native_spin(jlong start)
{
    uint64_t value = (uint64_t)start;
    for (uint64_t i = 0; i < 300; i++)
        value = value * value + (value >> 7) + i;
    return (jlong)value;
}

JNIEXPORT jlong JNICALL Java_Known_outward(JNIEnv *java, jclass known, jlong value)
{
    static jmethodID callback;
    if (!callback)
        callback = (*java)->GetStaticMethodID(java, known, "callback", "(J)J");
    return (*java)->CallStaticLongMethod(java, known, callback, native_spin(value)) ^ 1;
}

// Unlike a plain access, these fail quietly at a bad address.
static uint64_t peek(uint64_t address)
{
    uint64_t word = 0;
    process_vm_readv(getpid(), &(struct iovec){&word, sizeof word}, 1, &(struct iovec){(void *)address, sizeof word}, 1,
                     0);
    return word;
}

static void poke(uint64_t address, uint64_t word, size_t size)
{
    process_vm_writev(getpid(), &(struct iovec){&word, size}, 1, &(struct iovec){(void *)address, size}, 1, 0);
}

// Follows pointers from the callers' frames, which lead to their code and their methods, and overwrites what is near.
static void damage_near(uint64_t frames)
{
    uint64_t address = frames + 8 * (uint64_t)(random() % 100);
    for (long hops = random() % 5; hops > 0; hops--) {
        uint64_t target = peek(address) & ~UINT64_C(7), reach = random() % 2 ? 12 : 100;
        if (!peek(target) || target - (frames - 4096) < 8192)
            return;
        address = target + 8 * ((uint64_t)random() % reach) - (reach > 12 ? 600 : 0);
    }
    uint64_t values[] = {0, UINT64_MAX, address, (uint64_t)random(), peek(address) + (uint64_t)random() % 64};
    if (address - frames > 4096 || random() % 50 == 0)
        poke(address, values[random() % 5], 1U << random() % 4);
}

static void damage_layouts(void)
{
    char *entry = *(char **)dlsym(RTLD_DEFAULT, "gHotSpotVMStructs");
    uint64_t stride = *(uint64_t *)dlsym(RTLD_DEFAULT, "gHotSpotVMStructEntryArrayStride");
    uint64_t offset = *(uint64_t *)dlsym(RTLD_DEFAULT, "gHotSpotVMStructEntryOffsetOffset");
    for (; *(char **)entry; entry += stride)
        if (random() % 25 == 0)
            poke((uint64_t)entry + offset, (uint64_t)random() % 128, sizeof offset);
}

__attribute__((noipa)) static void spin_in_ruins(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 60; clock() < end;)
        for (int i = 0; i < 100; i++)
            native_spin(i);
}

// A forked child has the JVM's memory and this thread's frames, but never needs them again.
JNIEXPORT void JNICALL Java_Vandal_ruinCopies(JNIEnv *java, jclass vandal, jint count)
{
    (void)java, (void)vandal;
    for (jint seed = 1; seed <= count; seed++) {
        pid_t child = fork();
        if (child == 0) {
            signal(SIGSEGV, _exit);
            alarm(5);
            srandom((unsigned)seed);
            if (seed % 3 == 0)
                damage_layouts();
            for (int i = 0; i < seed % 3 * 300; i++)
                damage_near((uint64_t)__builtin_frame_address(0));
            spin_in_ruins();
            _exit(0);
        }
        waitpid(child, NULL, 0);
    }
}
