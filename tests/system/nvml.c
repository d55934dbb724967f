/* Stands in for NVIDIA's libnvidia-ml.so.1, so that the real bindings run without a GPU.
   Each line of the file at $TEST_GPUS is one GPU: UUID, state (ok, lost, split or unified) and name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, GPU_IS_LOST = 15 };
typedef struct { char uuid[64], state[16], name[64]; } Gpu;

/* A handle is the GPU's line number. */
static int read_gpu(size_t handle, Gpu *gpu) {
    FILE *file = fopen(getenv("TEST_GPUS"), "r");
    while (handle && fscanf(file, "%63s %15s %63[^\n]", gpu->uuid, gpu->state, gpu->name) == 3)
        handle--;
    fclose(file);
    return handle == 0;
}

int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
int nvmlDeviceGetMinorNumber(size_t handle, unsigned *minor) { return NOT_SUPPORTED; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    Gpu gpu;
    for (*count = 0; read_gpu(*count + 1, &gpu); ++*count) {}
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, size_t *handle) {
    *handle = index + 1;
    return SUCCESS;
}

int nvmlDeviceGetUUID(size_t handle, char *uuid, unsigned size) {
    Gpu gpu;
    read_gpu(handle, &gpu);
    snprintf(uuid, size, "%s", gpu.uuid);
    return SUCCESS;
}

int nvmlDeviceGetName(size_t handle, char *name, unsigned size) {
    Gpu gpu;
    read_gpu(handle, &gpu);
    snprintf(name, size, "%s", gpu.name);
    return SUCCESS;
}

int nvmlDeviceGetMigMode(size_t handle, unsigned *current, unsigned *pending) {
    Gpu gpu;
    read_gpu(handle, &gpu);
    *current = *pending = 1;
    return strcmp(gpu.state, "split") ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetMemoryInfo(size_t handle, unsigned long long total_free_used[3]) {
    Gpu gpu;
    read_gpu(handle, &gpu);
    if (!strcmp(gpu.state, "unified")) return NOT_SUPPORTED; /* as on a DGX Spark */
    total_free_used[0] = 24ULL << 30;
    total_free_used[1] = 18ULL << 30;
    total_free_used[2] = 6ULL << 30;
    return strcmp(gpu.state, "lost") ? SUCCESS : GPU_IS_LOST;
}

int nvmlDeviceGetUtilizationRates(size_t handle, unsigned gpu_and_memory[2]) {
    gpu_and_memory[0] = gpu_and_memory[1] = 75;
    return SUCCESS;
}
