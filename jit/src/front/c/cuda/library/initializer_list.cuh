namespace std {

// The parser makes one from a list in braces, and knows these two members.
template <class T> struct initializer_list {
    const T *__first;
    size_t __length;

    constexpr initializer_list() : __first(nullptr), __length(0) {}
    constexpr const T *begin() const { return __first; }
    constexpr const T *end() const { return __first + __length; }
    constexpr size_t size() const { return __length; }
};

} // namespace
