#include <jni.h>

__attribute__((noinline)) static int in_c(int x) {
    for (volatile int i = 0; i < 100; i++)
        x += i;
    return x;
}

JNIEXPORT jint JNICALL Java_Calls_down(JNIEnv *env, jclass class, jint x) {
    static jmethodID up;
    if (!up)
        up = (*env)->GetStaticMethodID(env, class, "up", "(I)I");
    return (*env)->CallStaticIntMethod(env, class, up, in_c(x)) + 1;
}
