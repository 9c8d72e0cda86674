#define CHECK(...) do { if (!(__VA_ARGS__) && out[0] == 0) out[0] = __LINE__; } while (0)

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
#define HAS_TYPE(expression, ...) static_assert(is_same<decltype(expression), __VA_ARGS__>, #expression)
