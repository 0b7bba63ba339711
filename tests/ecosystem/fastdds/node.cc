// A Fast DDS participant that prints the name of each other one that it discovers. It leaves in
// good order when its input ends.

#include <fastdds/rtps/transport/shared_mem/SharedMemTransportDescriptor.h>

#include <cstdio>
#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/domain/DomainParticipantListener.hpp>
#include <memory>

namespace {

namespace fast = eprosima::fastdds::dds;
using eprosima::fastdds::rtps::SharedMemTransportDescriptor;
using eprosima::fastrtps::rtps::ParticipantDiscoveryInfo;

class Reporter : public fast::DomainParticipantListener {
  void on_participant_discovery(fast::DomainParticipant* /*participant*/,
                                ParticipantDiscoveryInfo&& other) override {
    if (other.status != ParticipantDiscoveryInfo::DISCOVERED_PARTICIPANT) return;
    std::printf("discovered %s\n", other.info.m_participantName.c_str());
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: node NAME\n", stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);

  // With UDP beside it, the nodes would find each other even if their shared port had split.
  fast::DomainParticipantQos qos;
  qos.name(argv[1]);
  qos.transport().use_builtin_transports = false;
  qos.transport().user_transports.push_back(std::make_shared<SharedMemTransportDescriptor>());

  Reporter reporter;
  fast::DomainParticipantFactory* factory = fast::DomainParticipantFactory::get_instance();
  fast::DomainParticipant* participant = factory->create_participant(0, qos, &reporter);
  if (participant == nullptr) return 1;
  std::puts("ready");
  while (std::getchar() != EOF) {
  }
  return factory->delete_participant(participant) == ReturnCode_t::RETCODE_OK ? 0 : 1;
}
