#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/io/trace/decode.hpp>

// The lines that say where time went. Each holds the text that its `info` refers to, and keeps that
// storage from line to line. `read` says whether a key was one of its own.
namespace tensorvigil::detail::tracing {

struct op_line {
  op_info info;

  bool read(std::string_view key, json_cursor& json) {
    if (key == "name") {
      info.name = json.text(name_);
    } else if (key == "type") {
      info.type = json.text(type_);
    } else if (key == "device") {
      info.device = json.text(device_);
    } else if (key == "nanoseconds") {
      info.nanoseconds = json.whole();
    } else if (key == "inputs") {
      inputs_.clear();
      json.array([&] { inputs_.push_back(json.text()); });
      input_views_.assign(inputs_.begin(), inputs_.end());
      info.inputs = input_views_;
    } else {
      return false;
    }
    return true;
  }

private:
  std::string name_;
  std::string type_;
  std::string device_;
  std::vector<std::string> inputs_;
  std::vector<std::string_view> input_views_;
};

struct edge_line {
  edge_info info;

  bool read(std::string_view key, json_cursor& json) {
    if (key == "from") {
      info.from = json.text(from_);
    } else if (key == "to") {
      info.to = json.text(to_);
    } else if (key == "nanoseconds") {
      info.nanoseconds = json.whole();
    } else {
      return false;
    }
    return true;
  }

private:
  std::string from_;
  std::string to_;
};

struct activity_line {
  activity_info info;

  bool read(std::string_view key, json_cursor& json) {
    if (key == "is") {
      info.kind = json.choice(activity_kind::copy_on_device);
    } else if (key == "name") {
      info.name = json.text(name_);
    } else if (key == "device") {
      info.device = json.text(device_);
    } else if (key == "nanoseconds") {
      info.nanoseconds = json.whole();
    } else if (key == "bytes") {
      info.bytes = json.whole();
    } else {
      return false;
    }
    return true;
  }

private:
  std::string name_;
  std::string device_;
};

struct collective_line {
  collective_info info;

  bool read(std::string_view key, json_cursor& json) {
    tensor_layout layout = info.layout.value_or(tensor_layout{});
    if (key == "name") {
      info.name = json.text(name_);
    } else if (key == "type") {
      info.type = json.text(type_);
    } else if (key == "group") {
      info.group = json.text(group_);
    } else if (key == "dtype") {
      layout.type = json.choice(dtype::boolean);
      info.layout = layout;
    } else if (key == "shape") {
      layout.shape = decode_axes(json);
      info.layout = layout;
    } else {
      return false;
    }
    return true;
  }

private:
  std::string name_;
  std::string type_;
  std::string group_;
};

} // namespace tensorvigil::detail::tracing
