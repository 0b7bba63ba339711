// Stands around and under the stock code that removes a segment or a semaphore.
#include "libclient/python/native/handlers.h"
#include "libclient/python/native/stock_call.h"

namespace shmwarden::python {

Object* UnlinkAndUnregister(const Invocation& call) {
  // A constructor that cannot map what it has attached to would remove the owner's segment.
  const StockCall* outer = StockCall::Innermost();
  if (outer != nullptr && outer->self == call[0] && outer->deed == StockCall::kAttached)
    return NewReference(none);
  return StockCall::Around(call, StockCall::kUnlink);
}

Object* Unlink(const Invocation& call) {
  StockCall* unlink = StockCall::Waiting(StockCall::kUnlink, call.stand_in.kind);
  if (unlink == nullptr || TextOf(call[0]) == nullptr) return call.CallStock();
  return unlink->CallStockAndNote(call, StockCall::kRemoved);
}

}  // namespace shmwarden::python
