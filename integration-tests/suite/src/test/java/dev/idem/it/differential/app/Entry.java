package dev.idem.it.differential.app;

/** The way in which a request reaches the method under test. */
public enum Entry {
    /** The method is the MVC handler. In all the others it is a service, which {@link ServiceCaller} calls. */
    HANDLER,
    SERVICE,
    SERVICE_IN_TEMPLATE,
    /** The caller throws once the first call has returned. */
    SERVICE_IN_TEMPLATE_THAT_ROLLS_BACK,
    SERVICE_IN_DS_TRANSACTION,
    SERVICE_IN_DS_TRANSACTION_THAT_ROLLS_BACK;

    public boolean hasTransaction() {
        return this != HANDLER && this != SERVICE;
    }

    public boolean hasDsTransaction() {
        return this == SERVICE_IN_DS_TRANSACTION || this == SERVICE_IN_DS_TRANSACTION_THAT_ROLLS_BACK;
    }

    public boolean rollsBack() {
        return this == SERVICE_IN_TEMPLATE_THAT_ROLLS_BACK || this == SERVICE_IN_DS_TRANSACTION_THAT_ROLLS_BACK;
    }
}
