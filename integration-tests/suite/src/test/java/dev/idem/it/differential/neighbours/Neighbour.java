package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.InnerTransactions;
import dev.idem.it.differential.app.Work;
import org.springframework.beans.factory.annotation.Autowired;

/** What every class of methods under test needs. */
public abstract class Neighbour {

    protected static final String KEY = "#order.id";

    @Autowired
    protected Work work;

    @Autowired
    protected InnerTransactions inner;
}
