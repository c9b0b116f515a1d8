module.exports = { transform: { '\\.[cm]?tsx?$': require.resolve('./dist/compiler/jest.js') } };
