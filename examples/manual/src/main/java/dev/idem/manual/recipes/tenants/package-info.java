/** The code of docs/recipes/tenants.md. */
@NullMarked
package dev.idem.manual.recipes.tenants;

import org.jspecify.annotations.NullMarked;
