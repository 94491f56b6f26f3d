/** The version in package.json, put in by the build. */
declare const PILLION_VERSION: string;
