package dev.idem.it.differential.app;

import org.hibernate.SessionEventListener;

/** Records each flush of a Hibernate session that holds entities. */
public class FlushEvents implements SessionEventListener {
    private static final long serialVersionUID = 1L;

    public static final String FLUSH = "flush";

    @Override
    public void flushStart() {
        Call.record(FLUSH);
    }
}
