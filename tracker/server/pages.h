// The answers that come in pages. Each page is bounded in rows, bytes and time.
#pragma once

#include "schema/codec.h"
#include "tracker/server/ledger.h"

namespace shmwarden {

// Drops the records of objects that turn out to be gone.
void WriteResourcePage(Core& core, const op::ListResources& request, JsonWriter& json,
                       const std::string& line);
void WriteJobPage(const Table& table, const op::ListJobs& request, JsonWriter& json);
Status WriteHistoryPage(Storage& storage, const op::ListHistory& request, JsonWriter& json,
                        const std::string& line);

}  // namespace shmwarden
