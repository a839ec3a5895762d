// An application that runs Python, which calls back into it.

void Py_Initialize(void);
int PyRun_SimpleString(const char *source);

__attribute__((noipa)) void application_work(void) {
    for (volatile int turn = 0; turn < 100000; turn++) {
    }
}

__attribute__((noipa)) int application_script(void) {
    volatile int failed = PyRun_SimpleString("import ctypes, time\n"
                                             "def script(work):\n"
                                             "    while time.thread_time() < 0.4: work()\n"
                                             "script(ctypes.CDLL(None).application_work)\n");
    return failed;
}

int main(void) {
    Py_Initialize();
    return application_script() != 0;
}
