// A CUDA driver that is newer than our bindings, and fails to start.

int cuDriverGetVersion(int *version) {
    *version = 99000;
    return 0;
}

int cuInit(unsigned flags) { return 4242; }

// What the driver does with a status for which it has no text.
int cuGetErrorString(int status, const char **text) {
    *text = 0;
    return 1;
}
