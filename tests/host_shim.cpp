// Runs slicing.cu on the host. Each thread of a block is a fibre that runs until its next barrier, so a
// missing barrier gives a wrong result here as it might on a device.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <ucontext.h>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __shared__ static
#define __powf powf
using std::max;
using std::min;

struct alignas(16) float4 { float x, y, z, w; };
struct Index { unsigned x, y, z; };
static Index threadIdx, blockIdx, blockDim, gridDim;
static ucontext_t scheduler;
static std::vector<ucontext_t> fibres;
static std::function<void()> body;
static unsigned finished_count;

static float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
static float __saturatef(float x) { return x > 0 ? min(x, 1.0f) : 0; }
static void atomicAdd(float* address, float value) { *address += value; }
static void __syncthreads() { swapcontext(&fibres[threadIdx.x], &scheduler); }
static float from_half(unsigned short bits) { _Float16 half; memcpy(&half, &bits, 2); return half; }
static unsigned short to_half(float value) { _Float16 half = value; unsigned short bits; memcpy(&bits, &half, 2); return bits; }

#include SOURCE

// As a driver does: `arguments` point at values, and their sizes must be those of the parameters.
template <typename... Parameters, size_t... Indices>
static int prepare(void (*kernel)(Parameters...), void** arguments, const int* sizes, int count, std::index_sequence<Indices...>) {
    if (count != sizeof...(Parameters) || ((sizes[Indices] != sizeof(Parameters)) || ...)) return 1;
    body = [=] { kernel(*static_cast<Parameters*>(arguments[Indices])...); };
    return 0;
}

template <typename... Parameters>
static int run(void (*kernel)(Parameters...), const unsigned* blocks, unsigned threads, void** arguments, const int* sizes, int count) {
    if (prepare(kernel, arguments, sizes, count, std::index_sequence_for<Parameters...>())) return 1;
    constexpr size_t STACK = 1 << 15;
    std::vector<char> stacks(threads * STACK);
    gridDim = {blocks[0], blocks[1], blocks[2]}, blockDim = {threads, 1, 1};
    fibres.resize(threads);
    for (unsigned block = 0; block < blocks[0] * blocks[1] * blocks[2]; block++) {
        blockIdx = {block % blocks[0], block / blocks[0] % blocks[1], block / blocks[0] / blocks[1]};
        for (unsigned thread = 0; thread < threads; thread++) {
            getcontext(&fibres[thread]);
            fibres[thread].uc_stack = {.ss_sp = &stacks[thread * STACK], .ss_size = STACK};
            fibres[thread].uc_link = &scheduler;
            makecontext(&fibres[thread], [] { body(), finished_count++; }, 0);
        }
        for (finished_count = 0; finished_count < threads;) {
            if (finished_count) return 2;  // some threads returned while others wait at a barrier
            for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) swapcontext(&scheduler, &fibres[threadIdx.x]);
        }
    }
    return 0;
}

#define EXPORT(kernel) extern "C" int run_##kernel(const unsigned* blocks, unsigned threads, void** arguments, const int* sizes, int count) \
    { return run(kernel, blocks, threads, arguments, sizes, count); }
EXPORT(apply_tables) EXPORT(upsample_and_apply_gain) EXPORT(resize_area) EXPORT(forward) EXPORT(backward)
