// When an object goes, in words.
#pragma once

#include <string>

#include "tracker/cli/object_report.h"

namespace shmwarden {

// All are printable.
struct Outlook {
  std::string goes;
  std::string label;  // Of one more line, such as "to remove", or empty.
  std::string advice;
};
// The object must exist, or be on record.
Outlook OutlookFor(const ObjectReport& report);

}  // namespace shmwarden
