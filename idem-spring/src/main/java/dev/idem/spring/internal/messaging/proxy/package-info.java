/** The proxies through which Idem sees a listener's calls, and holds back its acknowledgements. */
@NullMarked
package dev.idem.spring.internal.messaging.proxy;

import org.jspecify.annotations.NullMarked;
