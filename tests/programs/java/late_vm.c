// Loads the libjvm that its argument names, runs generated code of its own, and only then creates a VM.
#include <dlfcn.h>
#include <jni.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

// push %rbp; mov %rsp, %rbp; mov $0x100000, %ecx; 1: dec %ecx; jnz 1b; pop %rbp; ret
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xb9, 0, 0, 0x10, 0, 0xff, 0xc9, 0x75, 0xfc, 0x5d, 0xc3};

__attribute__((noipa)) static void call_java(JNIEnv *java)
{
    jclass class = (*java)->FindClass(java, "java/lang/Long");
    jmethodID method = (*java)->GetStaticMethodID(java, class, "toString", "(J)Ljava/lang/String;");
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (int i = 0; i < 1000; i++)
            (*java)->DeleteLocalRef(java, (*java)->CallStaticObjectMethod(java, class, method, 123456789L));
}

int main(int count, char **arguments)
{
    void *library = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    void *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!library || memory == MAP_FAILED)
        return 1;
    memcpy(memory, code, sizeof code);
    while (clock() < CLOCKS_PER_SEC * 7 / 10)
        ((void (*)(void))memory)();
    __typeof__(JNI_CreateJavaVM) *create = dlsym(library, "JNI_CreateJavaVM");
    JavaVMOption flags[] = {{.optionString = "-XX:-UsePerfData"}, {.optionString = "-Xint"}};
    JavaVMInitArgs options = {JNI_VERSION_1_8, 2, flags, JNI_FALSE};
    JavaVM *vm;
    JNIEnv *java;
    if (create(&vm, (void **)&java, &options) != JNI_OK)
        return 1;
    call_java(java);
    return 0;
}
