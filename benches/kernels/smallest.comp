#version 450
layout(local_size_x = 1) in;
layout(binding = 0) restrict buffer B0 { uint results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    results[0] = n;
}
