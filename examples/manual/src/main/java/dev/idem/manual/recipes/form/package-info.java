/** The code of docs/recipes/form.md. */
@NullMarked
package dev.idem.manual.recipes.form;

import org.jspecify.annotations.NullMarked;
