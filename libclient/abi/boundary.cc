#include "libclient/abi/boundary.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "common/base/text.h"
#include "common/kinds/kind_ops.h"
#include "common/kinds/object_name.h"
#include "libclient/abi/hooks.h"

#pragma weak shmwarden_preload_meet

namespace shmwarden {
namespace {

// Plain data, so that calls from exit handlers and thread destructors find them intact.
thread_local std::array<char, 1024> last_error;
thread_local int depth = 0;

int Fail(int number, std::string_view message) {
  *std::ranges::copy(Prefix(message, last_error.size() - 1), last_error.data()).out = '\0';
  return -number;
}

}  // namespace

// The exported functions will not do here, since the loader may bind them to another copy's.
void MeetPreloadLibrary(bool has_python_job) {
  const LibraryCopy copy{SeeInThisCopy, [] { return depth; }, SHMWARDEN_VERSION, has_python_job};
  if (shmwarden_preload_meet != nullptr) shmwarden_preload_meet(&copy);
}

Inside::Inside() {
  ++depth;
  static std::atomic<bool> has_met;
  if (has_met) return;
  MeetPreloadLibrary(/*has_python_job=*/false);
  has_met = true;
}

Inside::~Inside() { --depth; }

int Report(const Error& error) { return Fail(error.code.number, error.message); }

int ReportException() noexcept {
  Session().all().SwitchOff();
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return Fail(ENOMEM, "out of memory");
  } catch (const std::exception& failure) {
    return Fail(ENOTRECOVERABLE, failure.what());
  } catch (...) {
    return Fail(ENOTRECOVERABLE, "an unknown exception, which is a bug in shmwarden");
  }
}

Status CheckOptions(const void* options, size_t given_bytes, size_t known_bytes) {
  constexpr size_t kMostBytes = 4096;
  if (given_bytes < known_bytes || given_bytes > kMostBytes)
    return Error{kBadRequest, "set the options' struct_size to their sizeof"};
  const std::string_view bytes(static_cast<const char*>(options), given_bytes);
  if (bytes.find_first_not_of('\0', known_bytes) == std::string_view::npos) return {};
  return Error{kBadRequest, "the options ask for something that needs a later libshmwarden"};
}

Error NullArgument() { return {kBadRequest, "an argument is NULL"}; }

Result<Kind> KindArgument(int kind) {
  if (kind >= 0 && kind <= UINT8_MAX && IsValid(static_cast<Kind>(kind)))
    return static_cast<Kind>(kind);
  return Error{kUnknownKind, Concat("unknown kind ", kind)};
}

Result<ObjectName> ObjectArgument(int kind, const char* name) {
  if (name == nullptr) return NullArgument();
  const Result<Kind> known = KindArgument(kind);
  SHMWARDEN_TRY(known);
  Result<std::string> resolved = ResolveName(*known, name);
  SHMWARDEN_TRY(resolved);
  return ObjectName{*known, std::move(*resolved)};
}

Result<Lifetime> LifetimeArgument(int lifetime) {
  if (lifetime >= 0 && lifetime <= static_cast<int>(Lifetime::kLastUser))
    return static_cast<Lifetime>(lifetime);
  return Error{kUnknownLifetime, Concat("unknown lifetime ", lifetime)};
}

}  // namespace shmwarden

const char* shmwarden_version() { return SHMWARDEN_VERSION; }
const char* shmwarden_last_error() { return shmwarden::last_error.data(); }
int shmwarden_hook_inside() { return shmwarden::depth; }
