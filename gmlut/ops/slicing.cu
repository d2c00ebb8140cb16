// GMLUT's full-resolution operator. lookup_tables.py defines it, and the tests compare it with reference.py.
//
// NVRTC compiles this file without headers. The tests also compile it for the host, behind a shim.
// Tables have four floats for each node: grid[batch][row][guide][column][range], lut[batch][blue][green][red].

constexpr int GRID = 8;
constexpr int LUT = 17;
constexpr int ROW_NODES = 3 * GRID * GRID;
constexpr int GRID_NODES = GRID * ROW_NODES;
constexpr int LUT_NODES = LUT * LUT * LUT;
constexpr int GRADIENT_COUNT = 3 * (GRID_NODES + LUT_NODES);
constexpr int PARTITION_SIZE = (GRADIENT_COUNT + 1) / 2;  // floats: half of the gradients fit in 48 KB of shared memory
constexpr float OFFSET = 1.0f / 64;

enum DataType { UINT8, HALF, FLOAT };
enum OutputMode { GAIN, LINEAR_FROM_GAMMA, LINEAR_FROM_SRGB };  // stops, or linear RGB by Eq. 2 with either SDR curve

#ifdef __CUDACC__
__device__ inline float from_half(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

__device__ inline unsigned short to_half(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

// A batch x 3 x height x width tensor with any strides. Kernels receive it as IMAGE_PARAMETERS.
struct Image {
    void* data;
    int data_type, height, width;
    long long batch_stride, channel_stride, row_stride, column_stride;

    __device__ long long get_offset(int b, int c, int y, int x) const {
        return b * batch_stride + c * channel_stride + y * row_stride + x * column_stride;
    }

    __device__ float get(int b, int c, int y, int x) const {
        long long i = get_offset(b, c, y, x);
        if (data_type == UINT8) return static_cast<const unsigned char*>(data)[i] * (1.0f / 255);
        return data_type == HALF ? from_half(static_cast<const unsigned short*>(data)[i]) : static_cast<const float*>(data)[i];
    }

    __device__ float get_code(int b, int c, int y, int x) const { return __saturatef(get(b, c, y, x)); }

    __device__ void set(int b, int c, int y, int x, float value) const {
        if (data_type == HALF) static_cast<unsigned short*>(data)[get_offset(b, c, y, x)] = to_half(value);
        else static_cast<float*>(data)[get_offset(b, c, y, x)] = value;
    }
};

#define IMAGE_PARAMETERS(p) void* p##_data, int p##_data_type, int p##_height, int p##_width, \
    long long p##_batch, long long p##_channel, long long p##_row, long long p##_column
#define UNPACK_IMAGE(p) const Image p = {p##_data, p##_data_type, p##_height, p##_width, p##_batch, p##_channel, p##_row, p##_column}

struct Interval {
    int low;         // the node at or before the point; never the last
    float fraction;  // towards the next

    __device__ float get_weight(int side) const { return side ? fraction : 1 - fraction; }
};

__device__ inline Interval find_interval(float t, int nodes) {
    float position = __saturatef(t) * (nodes - 1);
    int low = min(static_cast<int>(position), nodes - 2);
    return {low, position - low};
}

__device__ inline float4 add_scaled(float4 sum, float weight, float4 node) {
    return make_float4(fmaf(weight, node.x, sum.x), fmaf(weight, node.y, sum.y), fmaf(weight, node.z, sum.z), 0);
}

__device__ inline float4 make_zero() { return make_float4(0, 0, 0, 0); }

// Each of these calls `visit(node, weight)` for the nodes that a lookup reads, forwards and backwards alike.
template <typename Visit>
__device__ inline void visit_row(Interval column, const float* pixel, Visit visit) {
#pragma unroll
    for (int guide = 0; guide < 3; guide++) {
        Interval level = find_interval(pixel[guide], GRID);
#pragma unroll
        for (int corner = 0; corner < 4; corner++) {
            int x = corner >> 1, z = corner & 1;
            visit((guide * GRID + column.low + x) * GRID + level.low + z, column.get_weight(x) * level.get_weight(z));
        }
    }
}

template <typename Visit>
__device__ inline void visit_grid(Interval grid_row, Interval column, const float* pixel, Visit visit) {
#pragma unroll
    for (int y = 0; y < 2; y++)
        visit_row(column, pixel, [&](int node, float weight) { visit((grid_row.low + y) * ROW_NODES + node, grid_row.get_weight(y) * weight); });
}

// Also gives the weight's derivative along red, green and blue.
template <typename Visit>
__device__ inline void visit_lut(float4 warped, Visit visit) {
    Interval red = find_interval(warped.x, LUT), green = find_interval(warped.y, LUT), blue = find_interval(warped.z, LUT);
#pragma unroll
    for (int corner = 0; corner < 8; corner++) {
        int r = corner & 1, g = corner >> 1 & 1, b = corner >> 2;
        float wr = red.get_weight(r), wg = green.get_weight(g), wb = blue.get_weight(b);
        float4 slope = make_float4((2 * r - 1) * wg * wb, (2 * g - 1) * wr * wb, (2 * b - 1) * wr * wg, 0);
        visit(((blue.low + b) * LUT + green.low + g) * LUT + red.low + r, wr * wg * wb, slope);
    }
}

__device__ inline void look_up(const float4* __restrict__ lut, float4 warped, float* normalised) {
    float4 sum = make_zero();
    visit_lut(warped, [&](int node, float weight, float4) { sum = add_scaled(sum, weight, lut[node]); });
    normalised[0] = tanhf(sum.x), normalised[1] = tanhf(sum.y), normalised[2] = tanhf(sum.z);
}

__device__ inline float compute_output(int mode, float gain, float code) {
    if (mode == GAIN) return gain;
    float base = mode == LINEAR_FROM_GAMMA ? __powf(code, 2.2f)
                  : code <= 0.04045f   ? code * (1 / 12.92f)
                                       : __powf((code + 0.055f) * (1 / 1.055f), 2.4f);
    return fmaxf((base + OFFSET) * exp2f(gain) - OFFSET, 0.0f);
}

// Whole images to gain or linear RGB. Blocks are rows x images. Each first interpolates the grid at its row.
extern "C" __global__ void apply_tables(IMAGE_PARAMETERS(in), IMAGE_PARAMETERS(out), const float4* __restrict__ grid,
                                  const float4* __restrict__ lut, const float* __restrict__ scales, int mode) {
    UNPACK_IMAGE(in);
    UNPACK_IMAGE(out);
    __shared__ float4 row[ROW_NODES];
    int y = blockIdx.x, b = blockIdx.y;
    Interval grid_row = find_interval(static_cast<float>(y) / max(in.height - 1, 1), GRID);
    const float4* upper_row = grid + static_cast<long long>(b) * GRID_NODES + grid_row.low * ROW_NODES;
    for (int node = threadIdx.x; node < ROW_NODES; node += blockDim.x)
        row[node] = add_scaled(add_scaled(make_zero(), grid_row.get_weight(0), upper_row[node]), grid_row.get_weight(1), upper_row[node + ROW_NODES]);
    __syncthreads();

    float step = 1.0f / max(in.width - 1, 1), scale = scales[b];
    for (int x = threadIdx.x; x < in.width; x += blockDim.x) {
        float pixel[3] = {in.get_code(b, 0, y, x), in.get_code(b, 1, y, x), in.get_code(b, 2, y, x)}, normalised[3];
        float4 warped = make_zero();
        visit_row(find_interval(x * step, GRID), pixel, [&](int node, float weight) { warped = add_scaled(warped, weight, row[node]); });
        look_up(lut + static_cast<long long>(b) * LUT_NODES, warped, normalised);
#pragma unroll
        for (int c = 0; c < 3; c++) out.set(b, c, y, x, compute_output(mode, scale * normalised[c], pixel[c]));
    }
}

// Upsamples a low-resolution gain map bilinearly, and applies it. Blocks are rows x images.
extern "C" __global__ void upsample_and_apply_gain(IMAGE_PARAMETERS(gain), IMAGE_PARAMETERS(in), IMAGE_PARAMETERS(out), int mode) {
    UNPACK_IMAGE(gain);
    UNPACK_IMAGE(in);
    UNPACK_IMAGE(out);
    int y = blockIdx.x, b = blockIdx.y;
    float source_y = fmaxf((y + 0.5f) * gain.height / in.height - 0.5f, 0.0f);
    int top = static_cast<int>(source_y), bottom = min(top + 1, gain.height - 1);
    for (int x = threadIdx.x; x < in.width; x += blockDim.x) {
        float source_x = fmaxf((x + 0.5f) * gain.width / in.width - 0.5f, 0.0f);
        int left = static_cast<int>(source_x), right = min(left + 1, gain.width - 1);
        float fx = source_x - left, fy = source_y - top;
#pragma unroll
        for (int c = 0; c < 3; c++) {
            float upper = (1 - fx) * gain.get(b, c, top, left) + fx * gain.get(b, c, top, right);
            float lower = (1 - fx) * gain.get(b, c, bottom, left) + fx * gain.get(b, c, bottom, right);
            out.set(b, c, y, x, compute_output(mode, (1 - fy) * upper + fy * lower, in.get_code(b, c, y, x)));
        }
    }
}

// The input samples that an output sample covers. Distances count from the first, to keep their precision.
struct Footprint {
    int first, last;
    float centre, radius;

    __device__ Footprint(int sample, int input_length, int output_length) {
        double step = static_cast<double>(input_length) / output_length, middle = (sample + 0.5) * step - 0.5;
        radius = static_cast<float>(step > 1 ? step + 1 : 2) / 2;
        first = max(static_cast<int>(middle - radius), 0);
        last = min(static_cast<int>(middle + radius), input_length - 1);
        centre = static_cast<float>(middle - first);
    }

    __device__ float get_weight(int index) const { return __saturatef(radius - fabsf(index - first - centre)); }
};

// Area averaging, for thumbnails and downsampled images. Blocks are output rows x images.
extern "C" __global__ void resize_area(IMAGE_PARAMETERS(in), IMAGE_PARAMETERS(out)) {
    UNPACK_IMAGE(in);
    UNPACK_IMAGE(out);
    int b = blockIdx.y;
    Footprint rows(blockIdx.x, in.height, out.height);
    for (int x = threadIdx.x; x < out.width; x += blockDim.x) {
        Footprint columns(x, in.width, out.width);
        float sum[3] = {0, 0, 0}, total = 0;
        for (int j = rows.first; j <= rows.last; j++)
            for (int i = columns.first; i <= columns.last; i++) {
                float weight = rows.get_weight(j) * columns.get_weight(i);
                total += weight;
#pragma unroll
                for (int c = 0; c < 3; c++) sum[c] = fmaf(weight, in.get_code(b, c, j, i), sum[c]);
            }
#pragma unroll
        for (int c = 0; c < 3; c++) out.set(b, c, blockIdx.x, x, sum[c] / total);
    }
}

// Training reads pixels at any positions: batch x 3 x count and batch x 2 x count contiguous floats.
struct Sample {
    long long offset;  // of the first channel
    float pixel[3];
    Interval column, grid_row;
    float4 warped;

    __device__ Sample(const float* pixels, const float* position, const float4* grid, int b, int i, long long count) {
        offset = 3 * b * count + i;
#pragma unroll
        for (int c = 0; c < 3; c++) pixel[c] = pixels[offset + c * count];
        column = find_interval(position[2 * b * count + i], GRID);
        grid_row = find_interval(position[(2 * b + 1) * count + i], GRID);
        grid += static_cast<long long>(b) * GRID_NODES;
        float4 sum = make_zero();
        visit_grid(grid_row, column, pixel, [&](int node, float weight) { sum = add_scaled(sum, weight, grid[node]); });
        warped = sum;
    }
};

// Blocks are chunks of pixels x images.
extern "C" __global__ void forward(const float* __restrict__ pixels, const float* __restrict__ position,
                                   const float4* __restrict__ grid, const float4* __restrict__ lut, int count,
                                   float* __restrict__ out) {
    int b = blockIdx.y;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        Sample sample(pixels, position, grid, b, i, count);
        float normalised[3];
        look_up(lut + static_cast<long long>(b) * LUT_NODES, sample.warped, normalised);
#pragma unroll
        for (int c = 0; c < 3; c++) out[sample.offset + static_cast<long long>(c) * count] = normalised[c];
    }
}

// Adds to `gradients`: for each image, three floats for each node of the grid and then of the LUT.
// Blocks are chunks of pixels x images x 2 partitions of the gradients.
// Each accumulates its partition in shared memory first.
extern "C" __global__ void backward(const float* __restrict__ pixels, const float* __restrict__ position,
                                    const float4* __restrict__ grid, const float4* __restrict__ lut, int count,
                                    const float* __restrict__ output_gradient, float* __restrict__ gradients) {
    __shared__ float accumulator[PARTITION_SIZE];
    int b = blockIdx.y, start = blockIdx.z * PARTITION_SIZE;
    for (int i = threadIdx.x; i < PARTITION_SIZE; i += blockDim.x) accumulator[i] = 0;
    __syncthreads();

    auto accumulate = [&](int node, float weight, const float* gradient) {
#pragma unroll
        for (int c = 0; c < 3; c++) {
            int i = 3 * node + c - start;
            if (0 <= i && i < PARTITION_SIZE) atomicAdd(&accumulator[i], weight * gradient[c]);
        }
    };
    lut += static_cast<long long>(b) * LUT_NODES;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        Sample sample(pixels, position, grid, b, i, count);
        float lut_gradient[3];
        look_up(lut, sample.warped, lut_gradient);
#pragma unroll
        for (int c = 0; c < 3; c++)
            lut_gradient[c] = output_gradient[sample.offset + static_cast<long long>(c) * count] * (1 - lut_gradient[c] * lut_gradient[c]);

        float4 warped_gradient = make_zero();
        visit_lut(sample.warped, [&](int node, float weight, float4 slope) {
            accumulate(GRID_NODES + node, weight, lut_gradient);
            warped_gradient = add_scaled(warped_gradient, (LUT - 1) * (lut[node].x * lut_gradient[0] + lut[node].y * lut_gradient[1] + lut[node].z * lut_gradient[2]), slope);
        });
        if (start >= 3 * GRID_NODES) continue;
        auto mask_clamped = [](float warped, float gradient) { return 0 < warped && warped < 1 ? gradient : 0.0f; };
        float grid_gradient[3] = {mask_clamped(sample.warped.x, warped_gradient.x), mask_clamped(sample.warped.y, warped_gradient.y),
                            mask_clamped(sample.warped.z, warped_gradient.z)};
        visit_grid(sample.grid_row, sample.column, sample.pixel, [&](int node, float weight) { accumulate(node, weight, grid_gradient); });
    }
    __syncthreads();

    gradients += static_cast<long long>(b) * GRADIENT_COUNT + start;
    for (int i = threadIdx.x; i < min(PARTITION_SIZE, GRADIENT_COUNT - start); i += blockDim.x)
        if (accumulator[i] != 0) atomicAdd(&gradients[i], accumulator[i]);
}
