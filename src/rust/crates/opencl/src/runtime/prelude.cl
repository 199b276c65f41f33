// Opens every program. The host defines ITEMS, the size of a work-group; `real`, the element
// type; and USES_DOUBLE only where the device has declared cl_khr_fp64.
#ifdef USES_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define UNROLL _Pragma("unroll")
#define KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void

// The first parameters of every kernel, which the queue supplies; queue/mod.rs describes `status`. Long
// work is launched in parts, each from its `first_group`. A plan passes all further ones by name.
#define LAUNCH global uint *status, uint ticket, uint first_group, uint first_flag
#define GROUP (first_group + (uint)get_group_id(0))
#define ITEM ((uint)get_local_id(0))

// Every kernel starts with this. The count only advances by one, so a launch that a driver skips
// stops it for good.
#define COUNT_LAUNCH \
  if (get_global_id(0) == get_global_size(0) - 1 && *status == ticket - 1) *status = ticket

// The status word in which a kernel hands its task on to the plan's fallback.
#define DECLINED 1

// A kernel that makes long sums ends with this, since no check repeats those whole. Where the host
// defines CUTS_LOOPS, a work-item that has made too many turns gets only one in every later loop.
// The ticket keeps the compiler from unrolling this one.
#define CUT_SHORT 2
#ifdef CUTS_LOOPS
#define CHECK_LOOPS \
  uint turns = 0; \
  while (turns < 2 + ticket % 2) turns++; \
  if (turns < 2) status[CUT_SHORT] = 1
#else
#define CHECK_LOOPS
#endif

// R's NA is a NaN with 1954 in its low bits; arithmetic need not keep those.
#define NA_int INT_MIN
#define NA_float as_float(0x7FC007A2u)
#define NA_double as_double(0x7FF80000000007A2ul)
#define IS_NA_int(x) ((x) == INT_MIN)
#define IS_NA_float(x) ((as_uint(x) & 0x7FBFFFFFu) == 0x7F8007A2u)
#define IS_NA_double(x) ((as_ulong(x) & 0x7FF00000FFFFFFFFul) == 0x7FF00000000007A2ul)
#define NA(type) JOIN(NA_, type)
#define IS_NA(type, x) JOIN(IS_NA_, type)(x)
