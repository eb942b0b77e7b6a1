/**
 * Checks that adding Idem changes nothing but the repeats.
 *
 * <p>One application is started without Idem, where its annotations do nothing, and again with Idem on each store.
 * Every {@code Scenario} sends each of them a first call and a repeat, and {@code Comparison} says what must be the
 * same. The methods under test are in {@code neighbours}, and the code that they share is in {@code app}.
 *
 * <p>To run some scenarios alone, give a regular expression that is found in their names, as in {@code
 * -Dtest=DifferentialTest -Dscenario='lock4j HANDLER'}.
 */
package dev.idem.it.differential;
