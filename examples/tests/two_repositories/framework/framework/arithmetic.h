// What the framework lends its plugins.

#pragma once

namespace framework {

// Takes the divisor's sign, as Python's does.
template <typename T>
T WithSignOf(T divisor, T rest) {
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

}  // namespace framework
