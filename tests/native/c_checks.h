#pragma once

#ifdef __cplusplus
extern "C" {
#endif

int CheckObjectsFromC(const char* name);
int CheckLocksFromC(const char* path);
int CheckOptionsFromC(const char* path);
int CheckBadInputFromC(const char* name);

#ifdef __cplusplus
}
#endif
