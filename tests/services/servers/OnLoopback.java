import java.net.InetAddress;
import java.util.Arrays;

/** Runs another class with the wildcard address set to loopback, because Beam's servers have no bind option. */
public class OnLoopback {
    public static void main(String[] arguments) throws Exception {
        var implField = InetAddress.class.getDeclaredField("impl");
        implField.setAccessible(true);
        var wildcardField = implField.get(null).getClass().getDeclaredField("anyLocalAddress");
        wildcardField.setAccessible(true);
        wildcardField.set(implField.get(null), InetAddress.getLoopbackAddress());
        Object mainArguments = Arrays.copyOfRange(arguments, 1, arguments.length);
        Class.forName(arguments[0]).getMethod("main", String[].class).invoke(null, mainArguments);
    }
}
