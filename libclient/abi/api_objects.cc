// The C interface: objects, ownership and queries.
#include <concepts>
#include <cstring>
#include <memory>

#include "common/base/text.h"
#include "libclient/abi/boundary.h"
#include "libclient/link/notice.h"
#include "libclient/link/run.h"
#include "libclient/objects/by_name.h"
#include "libclient/objects/object.h"
#include "libclient/objects/validate.h"
#include "schema/views.h"
#include "shmwarden/shmwarden.h"

using namespace shmwarden;

static_assert(SHMWARDEN_LAST_USER == static_cast<int>(Lifetime::kLastUser));
static_assert(SHMWARDEN_CREATE_OR_ATTACH == static_cast<int>(Opening::kCreateOrAttach));

struct shmwarden_object {
  explicit shmwarden_object(ObjectName name) : object(std::move(name)) {}
  Object object;
};

namespace {

bool CanBeNameless(int kind) {
  const Result<Kind> known = KindArgument(kind);
  return known.ok() && OpsOf(*known).traits.can_be_nameless;
}

Status CheckWayOfOpening(const shmwarden_open_options& options) {
  if (static_cast<unsigned>(options.opening) > SHMWARDEN_CREATE_OR_ATTACH) {
    return Error{kBadRequest,
                 Concat("unknown way of opening: ", static_cast<int>(options.opening))};
  }
  if (options.read_only != 0 && options.opening != SHMWARDEN_ATTACH)
    return Error{kBadRequest, "only an attach can be read-only"};
  // The tracker has to open an object to find out who uses it.
  if (options.mode != 0 && (options.mode > 0777 || (options.mode & 0600) != 0600)) {
    return Error{kBadRequest,
                 "a mode is in octal, from 0600 to 0777, and lets the owner read and write"};
  }
  return {};
}

// Sends the change that `make` makes of the checked arguments, and waits for the answer.
template <typename Make>
int AskAbout(int kind, const char* name, int lifetime, int pid, Make make) {
  return Exported([&]() -> Status {
    const Result<Lifetime> chosen = LifetimeArgument(lifetime);
    SHMWARDEN_TRY(chosen);
    const Result<ObjectName> object = ObjectArgument(kind, name);
    SHMWARDEN_TRY(object);
    if (pid < 0) return Error{kNoProcess, Concat(pid, " is not a pid")};
    const Session client;
    client.all().FollowUser();
    if (*chosen == Lifetime::kJob && pid == 0) SHMWARDEN_TRY(client->JobDescriptor());
    auto change = make(*object, Terms{*chosen});
    using Op = decltype(change);
    // It can outlast our wait for the answer, and must not then take on a later object.
    if constexpr (!std::same_as<Op, op::Unregister>)
      SHMWARDEN_TRY(Validate(change, {client->place()}));
    Status done = client->Ask({change, std::same_as<Op, op::Register> ? pid : 0}).status();
    // A change of owner ends a keep, and has no room for the ruling of --keep.
    const bool changes_owner = std::same_as<Op, op::Adopt> || std::same_as<Op, op::Transfer>;
    if (changes_owner && Run::OfThisProcess().Keeps(*object, {}))
      (void)client->Send(OrderToKeep(*object, change.identity));
    return done;
  });
}

}  // namespace

int shmwarden_open(shmwarden_kind kind, const char* name, shmwarden_opening opening, uint64_t size,
                   shmwarden_lifetime lifetime, shmwarden_object** object) {
  const shmwarden_open_options options{
      .struct_size = sizeof options, .size = size, .opening = opening, .lifetime = lifetime};
  return shmwarden_open_with(kind, name, &options, object);
}

int shmwarden_open_with(shmwarden_kind kind, const char* name,
                        const shmwarden_open_options* options, shmwarden_object** object) {
  return Exported([&]() -> Status {
    if (object == nullptr) return NullArgument();
    *object = nullptr;
    SHMWARDEN_TRY(CheckOptions(options));
    const Result<Lifetime> chosen = LifetimeArgument(options->lifetime);
    SHMWARDEN_TRY(chosen);
    SHMWARDEN_TRY(CheckWayOfOpening(*options));
    const bool nameless =
        name == nullptr && options->opening == SHMWARDEN_CREATE && CanBeNameless(kind);
    Result<ObjectName> wanted =
        nameless ? ObjectName{static_cast<Kind>(kind)} : ObjectArgument(kind, name);
    SHMWARDEN_TRY(wanted);
    auto opened = std::make_unique<shmwarden_object>(std::move(*wanted));
    OpenOptions how{.size = options->size, .ignores_umask = options->mode != 0};
    if (how.ignores_umask) how.mode = options->mode;
    SHMWARDEN_TRY(
        options->read_only != 0
            ? opened->object.OpenReadOnly(options->size)
            : opened->object.Open(static_cast<Opening>(options->opening), how, {{*chosen}}));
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

int shmwarden_remove_if_owner(shmwarden_object* object) {
  return Exported([&]() -> Result<int> {
    const Result<bool> removed =
        object != nullptr ? object->object.RemoveIfOwner() : NullArgument();
    SHMWARDEN_TRY(removed);
    return *removed ? 1 : 0;
  });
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
    const Result<Lifetime> chosen = LifetimeArgument(lifetime);
    SHMWARDEN_TRY(chosen);
    if (kind == SHMWARDEN_SHM && role == SHMWARDEN_AS_CREATOR && name != nullptr &&
        RegisterSegmentQuickly(name, {*chosen})) {
      return {};
    }
    Result<ObjectName> object = ObjectArgument(kind, name);
    SHMWARDEN_TRY(object);
    if (static_cast<unsigned>(role) > SHMWARDEN_AS_ATTACHER) {
      return Error{kUnknownRole, Concat("unknown role ", static_cast<int>(role))};
    }
    if (role == SHMWARDEN_AS_ATTACHER) return SendAttach({std::move(*object)});
    Status sent =
        SendRegister({.object = std::move(*object), .terms = {*chosen}, .or_attach = true});
    if (!sent.ok()) TellIfUntracked();
    return sent;
  });
}

int shmwarden_unregister(shmwarden_kind kind, const char* name) {
  return Exported([&] {
    Result<ObjectName> object = ObjectArgument(kind, name);
    return object.ok() ? Session().all().SendToAll(op::Unregister{std::move(*object)})
                       : object.status();
  });
}

int shmwarden_track(shmwarden_kind kind, const char* name, shmwarden_lifetime lifetime, int pid) {
  return AskAbout(kind, name, lifetime, pid, [](const ObjectName& object, const Terms& terms) {
    return op::Register{.object = object, .terms = terms};
  });
}

int shmwarden_keep(shmwarden_kind kind, const char* name) {
  // The journal first, so that it holds even if the tracker does not answer.
  if (const int recorded = shmwarden_unregister(kind, name); recorded != 0) return recorded;
  return AskAbout(kind, name, SHMWARDEN_DEFAULT, 0,
                  [](const ObjectName& object, const Terms&) { return op::Unregister{object}; });
}

int shmwarden_adopt(shmwarden_kind kind, const char* name, shmwarden_lifetime lifetime) {
  return AskAbout(kind, name, lifetime, 0, [](const ObjectName& object, const Terms& terms) {
    return op::Adopt{.object = object, .terms = terms};
  });
}

int shmwarden_transfer(shmwarden_kind kind, const char* name, int pid) {
  return AskAbout(kind, name, SHMWARDEN_DEFAULT, pid, [&](const ObjectName& object, const Terms&) {
    return op::Transfer{.object = object, .to = pid};
  });
}

int shmwarden_list(int (*each)(const shmwarden_resource*, void*), void* context) {
  return Exported([&]() -> Status {
    if (each == nullptr) return NullArgument();
    Page<ResourceView> page;
    do {
      const Result<Reply> reply = Session()->Ask({op::ListResources{.page = {page.next}}});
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
        const Result<int> stop = CallBack(each, resource, context);
        if (!stop.ok() || *stop != 0) return stop.status();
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
