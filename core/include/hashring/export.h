#pragma once

/// Marks a function or class that libhashring exports. All other symbols are hidden.
#define HASHRING_EXPORT [[gnu::visibility("default")]]

/// Marks a private member of an exported class, which would otherwise be exported with it.
#define HASHRING_HIDDEN [[gnu::visibility("hidden")]]
