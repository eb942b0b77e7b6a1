package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Call;

/** Answers the expressions of method security, and records each question. */
public class Permissions {

    public boolean always() {
        Call.record("permission is checked");
        return true;
    }

    public boolean exceptAtFirst() {
        Call.record("permission is checked");
        return !Call.plan().first();
    }
}
