/* What the compiler calls for text. A sanitizer in the program stands in for the C library's own,
 * and would report on memory of ours that it has never seen written. */
#include <stddef.h>

size_t strlen(const char* text) {
  size_t length = 0;
  while (text[length] != '\0') ++length;
  return length;
}

void* memchr(const void* memory, int wanted, size_t bytes) {
  for (const unsigned char* next = memory; bytes > 0; --bytes, ++next) {
    if (*next == (unsigned char)wanted) return (void*)next;
  }
  return NULL;
}

int memcmp(const void* one, const void* other, size_t bytes) {
  const unsigned char* left = one;
  for (const unsigned char* right = other; bytes > 0; --bytes, ++left, ++right) {
    if (*left != *right) return *left - *right;
  }
  return 0;
}

void* memcpy(void* to, const void* from, size_t bytes) {
  for (size_t index = 0; index < bytes; ++index) ((char*)to)[index] = ((const char*)from)[index];
  return to;
}

void* memset(void* memory, int value, size_t bytes) {
  for (size_t index = 0; index < bytes; ++index) ((char*)memory)[index] = (char)value;
  return memory;
}
