// Finds the nearest thing in each of camera.py's NumPy frames, and tells the camera.

#include <freshwire.hpp>

#include <algorithm>
#include <iostream>

namespace fw = freshwire;
using namespace std::chrono_literals;

// Returns "TIME ROW COLUMN DISTANCE".
static std::string find_nearest(const fw::Frame& frame) {
    const fw::ArrayView<std::uint16_t> depth(frame); // checks the dtype, and copies nothing
    const std::size_t rows = depth.shape().at(0), columns = depth.shape().at(1);
    const std::uint16_t* nearest = std::min_element(depth.begin(), depth.end());
    const auto index = static_cast<std::size_t>(nearest - depth.begin());
    std::cout << "frame " << frame.time() << ", " << rows << " x " << columns << ": " << *nearest
              << " mm away\n";
    return std::to_string(frame.time()) + ' ' + std::to_string(index / columns) + ' ' +
           std::to_string(index % columns) + ' ' + std::to_string(*nearest);
}

int main(int argc, char** argv) {
    try {
        fw::ConnectOptions options;
        options.timeout = 30s;
        auto camera = fw::Channel::connect(argc > 1 ? argv[1] : "example-camera", options);

        fw::Message message = camera.recv();
        while (!std::holds_alternative<fw::Reader>(message)) message = camera.recv();

        for (const fw::Item& item : std::get<fw::Reader>(message)) {
            // The other kind of item is a gap, for frames that we were too slow for.
            if (const auto* frame = std::get_if<fw::Frame>(&item))
                camera.send(find_nearest(*frame));
        }
        camera.close(30s);
    } catch (const fw::Error& error) {
        std::cerr << "consumer: " << error.what() << '\n';
        return 1;
    }
}
