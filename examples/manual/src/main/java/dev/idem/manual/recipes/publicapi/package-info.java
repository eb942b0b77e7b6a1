/** The code of docs/recipes/public-api.md. */
@NullMarked
package dev.idem.manual.recipes.publicapi;

import org.jspecify.annotations.NullMarked;
