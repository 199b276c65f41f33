// An OpenCL loader for worker.rs, which shows the drivers that it was told of and exits.
#include <stdio.h>
#include <stdlib.h>

__declspec(dllexport) int clGetPlatformIDs(unsigned room, void *platforms, unsigned *count) {
  fprintf(stderr, "OCL_ICD_FILENAMES=%s\n", getenv("OCL_ICD_FILENAMES"));
  exit(1);
}
