// The C interface: objects, ownership and queries.
#include <cstring>
#include <memory>

#include "common/base/text.h"
#include "libclient/abi/boundary.h"
#include "libclient/objects/object.h"
#include "schema/views.h"
#include "shmwarden/shmwarden.h"

using namespace shmwarden;

struct shmwarden_object {
  explicit shmwarden_object(ObjectName name) : object(std::move(name)) {}
  Object object;
};

namespace {

Result<Message> MessageOf(Op op, int kind, const char* name, int lifetime) {
  SHMWARDEN_TRY(CheckLifetime(lifetime));
  Result<std::string> resolved = ResolveArgument(kind, name);
  SHMWARDEN_TRY(resolved);
  return Message{.op = op,
                 .kind = static_cast<Kind>(kind),
                 .lifetime = static_cast<Lifetime>(lifetime),
                 .name = std::move(*resolved)};
}

bool CanBeNameless(int kind) {
  const Result<Kind> known = KindArgument(kind);
  return known.ok() && OpsOf(*known).traits.can_be_nameless;
}

int ChangeAndWait(Op op, int kind, const char* name, int lifetime, int pid) {
  return Exported([&]() -> Status {
    const Result<Message> message = MessageOf(op, kind, name, lifetime);
    SHMWARDEN_TRY(message);
    if (pid < 0) return Error{kNoProcess, Concat(pid, " is not a pid")};
    const Session client;
    if (message->lifetime == Lifetime::kJob && pid == 0) SHMWARDEN_TRY(client->JobDescriptor());
    return client->Ask({.message = *message, .pid = pid}).status();
  });
}

}  // namespace

int shmwarden_open(shmwarden_kind kind, const char* name, shmwarden_opening opening, uint64_t size,
                   shmwarden_lifetime lifetime, shmwarden_object** object) {
  return Exported([&]() -> Status {
    if (object == nullptr) return NullArgument();
    *object = nullptr;
    SHMWARDEN_TRY(CheckLifetime(lifetime));
    if (static_cast<unsigned>(opening) > SHMWARDEN_CREATE_OR_ATTACH) {
      return Error{kBadRequest, Concat("unknown way of opening: ", static_cast<int>(opening))};
    }
    ObjectName wanted{static_cast<Kind>(kind)};
    if (name != nullptr || opening != SHMWARDEN_CREATE || !CanBeNameless(kind)) {
      Result<std::string> resolved = ResolveArgument(kind, name);
      SHMWARDEN_TRY(resolved);
      wanted.name = std::move(*resolved);
    }
    auto opened = std::make_unique<shmwarden_object>(std::move(wanted));
    const Claim claim{static_cast<Lifetime>(lifetime)};
    SHMWARDEN_TRY(opened->object.Open(static_cast<Opening>(opening), size, claim));
    *object = opened.release();
    return {};
  });
}

void shmwarden_close(shmwarden_object* object) {
  Exported([&] {
    const std::unique_ptr<shmwarden_object> owned(object);
    if (owned) owned->object.Close();
    return Status();
  });
}

int shmwarden_remove(shmwarden_object* object) {
  return Exported([&] { return object != nullptr ? object->object.Remove() : NullArgument(); });
}

int shmwarden_created(const shmwarden_object* object) { return object->object.created() ? 1 : 0; }
const char* shmwarden_name(const shmwarden_object* object) {
  return object->object.opened().object.name.c_str();
}
uint64_t shmwarden_size(const shmwarden_object* object) { return object->object.opened().size; }
void* shmwarden_data(const shmwarden_object* object) { return object->object.opened().data; }
int shmwarden_fd(const shmwarden_object* object) { return object->object.opened().fd.get(); }
int shmwarden_sysv_id(const shmwarden_object* object) { return object->object.opened().id; }
void* shmwarden_semaphore(const shmwarden_object* object) {
  return object->object.opened().semaphore;
}

int shmwarden_register(shmwarden_kind kind, const char* name, shmwarden_role role,
                       shmwarden_lifetime lifetime) {
  return Exported([&]() -> Status {
    Result<Message> message = MessageOf(Op::kRegister, kind, name, lifetime);
    SHMWARDEN_TRY(message);
    if (static_cast<unsigned>(role) > SHMWARDEN_AS_ATTACHER) {
      return Error{kUnknownRole, Concat("unknown role ", static_cast<int>(role))};
    }
    message->role = static_cast<Role>(role);
    message->flags = kOrAttach;
    return SendChange(std::move(*message));
  });
}

int shmwarden_unregister(shmwarden_kind kind, const char* name) {
  return Exported([&] {
    Result<Message> message = MessageOf(Op::kUnregister, kind, name, SHMWARDEN_DEFAULT);
    return message.ok() ? SendChange(std::move(*message)) : message.status();
  });
}

int shmwarden_track(shmwarden_kind kind, const char* name, shmwarden_lifetime lifetime, int pid) {
  return ChangeAndWait(Op::kRegister, kind, name, lifetime, pid);
}

int shmwarden_keep(shmwarden_kind kind, const char* name) {
  // The journal first, so that it holds even if the tracker does not answer.
  const int recorded = shmwarden_unregister(kind, name);
  return recorded != 0 ? recorded : ChangeAndWait(Op::kUnregister, kind, name, 0, 0);
}

int shmwarden_adopt(shmwarden_kind kind, const char* name, shmwarden_lifetime lifetime) {
  return ChangeAndWait(Op::kAdopt, kind, name, lifetime, 0);
}

int shmwarden_transfer(shmwarden_kind kind, const char* name, int pid) {
  return ChangeAndWait(Op::kTransfer, kind, name, SHMWARDEN_DEFAULT, pid);
}

int shmwarden_list(int (*each)(const shmwarden_resource*, void*), void* context) {
  return Exported([&]() -> Status {
    if (each == nullptr) return NullArgument();
    Page<ResourceView> page;
    do {
      const Result<Reply> reply =
          Session()->Ask({.message = {.op = Op::kList}, .after = page.next});
      SHMWARDEN_TRY(reply);
      page = ReadResources(reply->line);
      for (const ResourceView& row : page.rows) {
        const shmwarden_resource resource{static_cast<shmwarden_kind>(row.kind),
                                          row.name.c_str(),
                                          row.bytes,
                                          static_cast<shmwarden_lifetime>(row.lifetime),
                                          row.state.c_str(),
                                          row.owner.pid,
                                          row.owner.command.c_str(),
                                          row.attachers.size()};
        if (each(&resource, context) != 0) return {};
      }
    } while (page.next != 0);
    return {};
  });
}

int shmwarden_query(const char* request, char** reply) {
  return Exported([&]() -> Status {
    if (request == nullptr || reply == nullptr) return NullArgument();
    *reply = nullptr;
    Request decoded;
    SHMWARDEN_TRY(DecodeRequest(request, decoded));
    const Result<Reply> answer = Session()->Ask(decoded);
    SHMWARDEN_TRY(answer);
    *reply = strdup(answer->line.c_str());
    return *reply != nullptr ? Status() : SystemError("cannot copy the reply");
  });
}

void shmwarden_free(char* reply) { free(reply); }
