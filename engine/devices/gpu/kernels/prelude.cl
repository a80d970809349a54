/* The dialect that the kernels are written in, which is both OpenCL C and CUDA C++. Every kernel is
 * called run and has GROUP threads in a group. */
#define HR_DEVICE_CODE

#ifdef __OPENCL_VERSION__
typedef long i64;
typedef ulong u64;
#define KERNEL __kernel __attribute__ ((reqd_work_group_size (GROUP, 1, 1))) void run
#define FUNCTION static inline __attribute__ ((always_inline))
#define GLOBAL __global
#define SHARED __local
#define SHARED_POINTER __local
#define THREAD ((int) get_local_id (0))
#define GROUP_INDEX ((i64) get_group_id (0))
#define GROUP_COUNT ((i64) get_num_groups (0))
#define WAIT_FOR_GROUP() barrier (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define CLAIM(flag) (atomic_xchg ((GLOBAL int *) (flag), 1) == 0)
#define FLOAT_FROM_BITS(bits) as_float ((unsigned) (bits))
#define FLOAT_TO_BITS(value) as_uint (value)
#define INT_MAGNITUDE(value) abs (value)

FUNCTION float
widen_f16 (unsigned short bits)
{
  return vload_half (0, (const half *) &bits);
}

FUNCTION unsigned short
narrow_f16 (float value)
{
  unsigned short bits;

  vstore_half_rte (value, 0, (half *) &bits);
  return bits;
}
#else
typedef long long i64;
typedef unsigned long long u64;
#define KERNEL extern "C" __global__ __launch_bounds__ (GROUP) void run
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define SHARED_POINTER
#define THREAD ((int) threadIdx.x)
#define GROUP_INDEX ((i64) blockIdx.x)
#define GROUP_COUNT ((i64) gridDim.x)
#define WAIT_FOR_GROUP() __syncthreads ()
#define CLAIM(flag) (atomicExch ((int *) (flag), 1) == 0)
#define FLOAT_FROM_BITS(bits) __uint_as_float ((unsigned) (bits))
#define FLOAT_TO_BITS(value) __float_as_uint (value)
#define INT_MAGNITUDE(value) ((value) < 0 ? 0 - (u64) (value) : (u64) (value))

FUNCTION float
widen_f16 (unsigned short bits)
{
  float value;

  asm ("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

FUNCTION unsigned short
narrow_f16 (float value)
{
  unsigned short bits;

  asm ("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

typedef i64 gint64;
typedef GLOBAL char *Memory;

#define REAL_INFINITY FLOAT_FROM_BITS (0x7f800000u)
#define INT_LARGEST ((i64) (~(u64) 0 >> 1))
#define AT(Type, memory, index) ((GLOBAL Type *) (memory))[index]
/* Shares @count items among all the threads, however many there are. */
#define FOR_EACH(item, count) \
  for (i64 item = GROUP_INDEX * GROUP + THREAD; item < (count); item += GROUP_COUNT * GROUP)

FUNCTION float
widen_bf16 (unsigned short bits)
{
  return FLOAT_FROM_BITS ((unsigned) bits << 16);
}

FUNCTION unsigned short
narrow_bf16 (float value)
{
  unsigned bits = FLOAT_TO_BITS (value);

  return (value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

FUNCTION i64
truncate_real (float value)
{
  if (fabs (value) < 9223372036854775808.0f)
    return (i64) value;
  return value != value ? 0 : value > 0 ? INT_LARGEST : ~INT_LARGEST;
}

FUNCTION i64
wrap_int (i64 value, i64 dtype)
{
  switch (dtype)
    {
    case HR_BOOL: return value != 0;
    case HR_U8: return (unsigned char) value;
    case HR_I8: return (signed char) value;
    case HR_U16: return (unsigned short) value;
    case HR_I16: return (short) value;
    case HR_U32: return (unsigned) value;
    case HR_I32: return (int) value;
    default: return value;
    }
}

FUNCTION float
round_real (float value, i64 dtype)
{
  return dtype == HR_F16 ? widen_f16 (narrow_f16 (value)) : dtype == HR_BF16 ? widen_bf16 (narrow_bf16 (value)) : value;
}

FUNCTION i64
load_int (Memory memory, i64 dtype, i64 index)
{
  switch (dtype)
    {
    case HR_BOOL: case HR_U8: case HR_I8: return wrap_int (AT (unsigned char, memory, index), dtype);
    case HR_U16: case HR_I16: return wrap_int (AT (short, memory, index), dtype);
    case HR_U32: case HR_I32: return wrap_int (AT (int, memory, index), dtype);
    default: return AT (i64, memory, index);
    }
}

FUNCTION void
store_int (Memory memory, i64 dtype, i64 index, i64 value)
{
  switch (dtype)
    {
    case HR_BOOL: case HR_U8: case HR_I8: AT (unsigned char, memory, index) = wrap_int (value, dtype); break;
    case HR_U16: case HR_I16: AT (unsigned short, memory, index) = value; break;
    case HR_U32: case HR_I32: AT (unsigned, memory, index) = value; break;
    default: AT (i64, memory, index) = value;
    }
}

FUNCTION float
load_real (Memory memory, i64 dtype, i64 index)
{
  if (dtype == HR_F32)
    return AT (float, memory, index);
  return dtype == HR_F16 ? widen_f16 (AT (unsigned short, memory, index)) : widen_bf16 (AT (unsigned short, memory, index));
}

FUNCTION void
store_real (Memory memory, i64 dtype, i64 index, float value)
{
  if (dtype == HR_F32)
    AT (float, memory, index) = value;
  else
    AT (unsigned short, memory, index) = dtype == HR_F16 ? narrow_f16 (value) : narrow_bf16 (value);
}

/* These pass NaN on. */
#define SMALLER(x, y) ((x) < (y) || (x) != (x) ? (x) : (y))
#define LARGER(x, y) ((x) > (y) || (x) != (x) ? (x) : (y))

/* Returns @index modulo @size, and leaves the quotient in its place. */
FUNCTION i64
take_position (i64 *index, i64 size)
{
  i64 whole = *index;

  *index = (whole | size) >> 32 == 0 ? (i64) ((unsigned) whole / (unsigned) size) : whole / size;
  return whole - *index * size;
}
