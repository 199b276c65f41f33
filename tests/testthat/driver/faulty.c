// An OpenCL driver for the tests. It presents PoCL as a GPU, and misbehaves as the file
// <library>.conf says, in lines of "key value". It appends what it did to <library>.log.
//
//   name NAME       the device's name
//   action ACTION   abort, segfault, exit, hang, slow, print, error, skip or wrong
//   at POINT        list, build, launch, transfer, allocate, full or exit
//   match TEXT      only for sources that hold TEXT, or kernels made from them
//   least N         only for launches of N work-items, or copies and buffers of N bytes, or more
//   from N          only from the N-th such call of a process on
//   times N         only N times, in all processes together
//   old 1           OpenCL 1.1, which aborts on later calls and foreign extensions
//   no_fp64 1, no_compiler 1
//   group N, local N, buffer N, memory N    limits that it declares and enforces
//   kernel_group N  a smaller limit on work-groups, which it tells only of each kernel
//   real_memory N   a limit that it enforces without declaring it: at once or, given an action
//                   and `at full`, only when a kernel is launched
//   loose 1         it divides floats as x * (1 / y), and declares no better
//
// It puts <library>.cl, if there is one, before every source. OCLMATRIX_TEST_POCL may name
// PoCL's library.
//
// While <library>.spoil holds a kernel's name and a type (double, float or int), it also spoils
// that kernel's output, as elements of that type.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct _cl_icd_dispatch pocl;
static cl_platform_id platform;
static cl_mem last_argument;
static size_t allocated;

static FILE *open_beside(const char *suffix, const char *mode) {
  Dl_info self;
  char path[4096];
  dladdr((void *) open_beside, &self);
  snprintf(path, sizeof path, "%s.%s", self.dli_fname, suffix);
  return fopen(path, mode);
}

static const char *setting(const char *wanted) {
  static char keys[32][32], values[32][128];
  static int count = -1;
  if (count < 0) {
    FILE *file = open_beside("conf", "r");
    for (count = 0; fscanf(file, "%31s %127[^\n]", keys[count], values[count]) == 2;) count++;
    fclose(file);
  }
  for (int i = 0; i < count; i++)
    if (!strcmp(keys[i], wanted)) return values[i];
  return "";
}

static size_t number(const char *key) { return strtoull(setting(key), NULL, 10); }
static int does(const char *action) { return !strcmp(setting("action"), action); }

static void record(const char *event) {
  FILE *log = open_beside("log", "a");
  fprintf(log, "%s\n", event);
  fclose(log);
}

static size_t faults_so_far(void) {
  FILE *log = open_beside("log", "a+");
  char line[64];
  size_t count = 0;
  while (fgets(line, sizeof line, log)) count += !strcmp(line, "fault\n");
  fclose(log);
  return count;
}

static void violation(const char *what) {
  record("violation");
  fprintf(stderr, "faulty driver: %s\n", what);
  abort();
}

// Tells whether the call is to go wrong, after doing whatever does not depend on the call.
static int strikes(const char *point, size_t size) {
  static size_t calls;
  if (strcmp(setting("at"), point) || size < number("least") || ++calls < number("from")) return 0;
  if (number("times") && faults_so_far() >= number("times")) return 0;
  record("fault");
  fprintf(does("print") ? stdout : stderr, "faulty driver: last words at %s\n", point);
  fflush(stdout);
  if (does("abort")) abort();
  if (does("segfault")) signal(SIGSEGV, SIG_DFL), raise(SIGSEGV);
  if (does("exit")) _exit(3);
  while (does("hang")) pause();
  if (does("slow")) usleep(400000);
  return 1;
}

static int matches(cl_program program) {
  static char source[1 << 20];
  source[0] = 0;
  pocl.clGetProgramInfo(program, CL_PROGRAM_SOURCE, sizeof source, source, NULL);
  return strstr(source, setting("match")) != NULL;
}

static cl_int answer(const void *data, size_t bytes, size_t room, void *to, size_t *needed) {
  if (to) memcpy(to, data, bytes < room ? bytes : room);
  if (needed) *needed = bytes;
  return CL_SUCCESS;
}
#define TEXT(text) answer(text, strlen(text) + 1, room, to, needed)
#define VALUE(type, value) answer(&(type){value}, sizeof(type), room, to, needed)

static cl_int platform_info(cl_platform_id id, cl_uint what, size_t room, void *to, size_t *needed) {
  if (what == CL_PLATFORM_NAME || what == CL_PLATFORM_VENDOR) return TEXT(setting("name"));
  return pocl.clGetPlatformInfo(id, what, room, to, needed);
}

static cl_int device_info(cl_device_id id, cl_uint what, size_t room, void *to, size_t *needed) {
  if (what == CL_DEVICE_NAME) return TEXT(setting("name"));
  if (what == CL_DEVICE_TYPE) return VALUE(cl_device_type, CL_DEVICE_TYPE_GPU);
  if (what == CL_DEVICE_VERSION && number("old")) return TEXT("OpenCL 1.1 faulty");
  if (what == CL_DEVICE_OPENCL_C_VERSION && number("old")) return TEXT("OpenCL C 1.1 ");
  if (what == CL_DEVICE_EXTENSIONS) return TEXT(number("no_fp64") ? "" : "cl_khr_fp64");
  if (what == CL_DEVICE_SINGLE_FP_CONFIG && number("loose"))
    return VALUE(cl_device_fp_config, CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST);
  if (what == CL_DEVICE_COMPILER_AVAILABLE) return VALUE(cl_bool, !number("no_compiler"));
  if (what == CL_DEVICE_MAX_WORK_GROUP_SIZE && number("group")) return VALUE(size_t, number("group"));
  if (what == CL_DEVICE_LOCAL_MEM_SIZE && number("local")) return VALUE(cl_ulong, number("local"));
  if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE && number("buffer")) return VALUE(cl_ulong, number("buffer"));
  if (what == CL_DEVICE_GLOBAL_MEM_SIZE && number("memory")) return VALUE(cl_ulong, number("memory"));
  return pocl.clGetDeviceInfo(id, what, room, to, needed);
}

static cl_int group_info(cl_kernel kernel, cl_device_id id, cl_uint what, size_t room, void *to,
                         size_t *needed) {
  if (what == CL_KERNEL_WORK_GROUP_SIZE && number("kernel_group"))
    return VALUE(size_t, number("kernel_group"));
  return pocl.clGetKernelWorkGroupInfo(kernel, id, what, room, to, needed);
}

static const char *prelude(void) {
  static char text[4096] = "\n";
  FILE *file = open_beside("cl", "r");
  if (file && !fread(text, 1, sizeof text - 1, file)) violation("an empty prelude");
  if (file) fclose(file);
  return text;
}

static cl_program from_source(cl_context context, cl_uint count, const char **parts,
                              const size_t *lengths, cl_int *status) {
  char *source = calloc(3, lengths[0]), *end = source;
  for (size_t at = 0; at < lengths[0]; at++) {
    const int divides = number("loose") && at + 4 <= lengths[0] && !strncmp(parts[0] + at, " / y", 4);
    if (divides) end = stpcpy(end, " * (1 / y)"), at += 3;
    else *end++ = parts[0][at];
  }
  if (number("no_compiler")) violation("asked to build without a compiler");
  if (strstr(source, "cl_khr_fp16") || strstr(source, "asm")) violation("a foreign extension");
  if (number("no_fp64") && strstr(source, "#define USES_DOUBLE")) violation("fp64 was enabled");
  const char *all[] = {number("no_fp64") ? "#define double no_such_type\n" : "\n", prelude(), source};
  cl_program program = pocl.clCreateProgramWithSource(context, 3, all, NULL, status);
  free(source);
  return program;
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data) {
  record("build");
  if (matches(program) && strikes("build", 0) && does("error")) return CL_BUILD_PROGRAM_FAILURE;
  if (number("old")) options = "-cl-std=CL1.1";
  return pocl.clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int program_info(cl_program program, cl_uint what, size_t room, void *to, size_t *needed) {
  if (number("old") && what > CL_PROGRAM_BINARIES) violation("a query of OpenCL 1.2");
  // A binary has no source to match.
  if (what == CL_PROGRAM_BINARY_SIZES && *setting("match")) return CL_INVALID_VALUE;
  return pocl.clGetProgramInfo(program, what, room, to, needed);
}

static void too_new(void) { violation("a call of OpenCL 1.2 or later"); }

static int is_full(size_t more) {
  return number("real_memory") && allocated + more > number("real_memory");
}

static void forget(cl_mem buffer, void *bytes) { __sync_fetch_and_sub(&allocated, (size_t) bytes); }

static cl_mem allocate(cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *status) {
  if (!bytes) violation("an empty buffer");
  if (number("buffer") && bytes > number("buffer")) violation("a buffer beyond the limit");
  if (number("memory") && allocated + bytes > number("memory")) violation("memory beyond the limit");
  const int full = is_full(bytes) && strcmp(setting("at"), "full");
  if (full) record("fault");
  if (full || (strikes("allocate", bytes) && does("error"))) {
    *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return NULL;
  }
  cl_mem buffer = pocl.clCreateBuffer(context, flags, bytes, host, status);
  __sync_fetch_and_add(&allocated, bytes);
  pocl.clSetMemObjectDestructorCallback(buffer, forget, (void *) bytes);
  return buffer;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
  if (bytes == sizeof(void *)) last_argument = *(const cl_mem *) value;
  return pocl.clSetKernelArg(kernel, index, bytes, value);
}

static int is_named(cl_kernel kernel, const char *wanted) {
  char name[64];
  pocl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
  return !strcmp(name, wanted);
}

// Changes reals by a few parts in a thousand, and integers by one. A kernel's last argument is
// its output.
static void spoil(cl_command_queue queue, const char *type) {
  const cl_mem output = last_argument;
  size_t bytes;
  pocl.clGetMemObjectInfo(output, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
  void *elements = malloc(bytes);
  pocl.clEnqueueReadBuffer(queue, output, CL_TRUE, 0, bytes, elements, 0, NULL, NULL);
#define CHANGE(T, how) \
  if (!strcmp(type, #T)) for (size_t i = 0; i < bytes / sizeof(T); i++) ((T *) elements)[i] how
  CHANGE(double, *= 1.001 + 0.001 * (i % 3));
  CHANGE(float, *= 1.001 + 0.001 * (i % 3));
  CHANGE(int, ^= 1);
  pocl.clEnqueueWriteBuffer(queue, output, CL_TRUE, 0, bytes, elements, 0, NULL, NULL);
  free(elements);
}

static void spoil_if_asked(cl_command_queue queue, cl_kernel kernel) {
  char wanted[64], type[16];
  FILE *file = open_beside("spoil", "r");
  if (!file) return;
  if (fscanf(file, "%63s %15s", wanted, type) == 2 && is_named(kernel, wanted)) {
    record("fault");
    spoil(queue, type);
  }
  fclose(file);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dims, const size_t *offset,
                     const size_t *items, const size_t *group, cl_uint count, const cl_event *after,
                     cl_event *done) {
  cl_ulong local;
  cl_program program;
  pocl.clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local, &local, NULL);
  pocl.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
  if (!*items) violation("an empty launch");
  if (number("group") && *group > number("group")) violation("a work-group beyond the limit");
  if (number("local") && local > number("local")) violation("local memory beyond the limit");
  if (number("kernel_group") && *group > number("kernel_group")) violation("a work-group beyond the kernel's limit");
  const int faulty = (matches(program) && strikes("launch", *items)) || (is_full(0) && strikes("full", 0));
  if (faulty && does("error")) return CL_OUT_OF_RESOURCES;
  if (faulty && does("skip")) return done ? pocl.clEnqueueMarker(queue, done) : CL_SUCCESS;
  const cl_int status =
      pocl.clEnqueueNDRangeKernel(queue, kernel, dims, offset, items, group, count, after, done);
  if (faulty && does("wrong")) spoil(queue, "double");
  spoil_if_asked(queue, kernel);
  return status;
}

#define TRANSFER(name, call, pointer)                                                          \
  static cl_int name(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,   \
                     size_t bytes, pointer host, cl_uint count, const cl_event *after,         \
                     cl_event *done) {                                                         \
    if (strikes("transfer", bytes) && does("error")) return CL_OUT_OF_RESOURCES;               \
    return pocl.call(queue, buffer, blocking, offset, bytes, host, count, after, done);        \
  }
TRANSFER(read_buffer, clEnqueueReadBuffer, void *)
TRANSFER(write_buffer, clEnqueueWriteBuffer, const void *)

static void at_exit(void) { strikes("exit", 0); }

// Every object of PoCL's points to one table of functions, so changing that table is enough.
static void take_over(void) {
  void *library = dlopen(getenv("OCLMATRIX_TEST_POCL") ?: "libpocl.so.2", RTLD_NOW);
  void *(*find)(const char *) = dlsym(library, "clGetExtensionFunctionAddress");
  cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = find("clIcdGetPlatformIDsKHR");
  list(1, &platform, NULL);
  struct _cl_icd_dispatch *table = *(struct _cl_icd_dispatch **) platform;
  pocl = *table;
  const uintptr_t page = (uintptr_t) table & -(uintptr_t) getpagesize();
  mprotect((void *) page, (uintptr_t) (table + 1) - page, PROT_READ | PROT_WRITE);
  if (number("old")) {
    void **later = (void **) &table->clCreateSubDevices;
    while (later < (void **) (table + 1)) *later++ = too_new;
    table->clGetExtensionFunctionAddressForPlatform = pocl.clGetExtensionFunctionAddressForPlatform;
  }
  // A tag in these two tells a newer loader to use a table of its own (cl_khr_icd 2.0).
  table->clGetPlatformIDs = list;
  table->clUnloadCompiler = NULL;
  table->clGetKernelWorkGroupInfo = group_info;
  table->clGetPlatformInfo = platform_info;
  table->clGetDeviceInfo = device_info;
  table->clCreateProgramWithSource = from_source;
  table->clBuildProgram = build;
  table->clGetProgramInfo = program_info;
  table->clCreateBuffer = allocate;
  table->clSetKernelArg = set_argument;
  table->clEnqueueNDRangeKernel = launch;
  table->clEnqueueReadBuffer = read_buffer;
  table->clEnqueueWriteBuffer = write_buffer;
  atexit(at_exit);
  if (!strcmp(setting("at"), "exit")) record("armed");
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
  strikes("list", 0);
  if (!platform) take_over();
  if (platforms) *platforms = platform;
  if (count) *count = 1;
  return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
  if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return list_platforms;
  return strcmp(name, "clGetPlatformInfo") ? NULL : platform_info;
}
